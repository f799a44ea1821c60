#include "unit.h"

#include "../fuzz/fuzz_fdinfo.c" /* NOLINT(bugprone-suspicious-include) */
#include "base/memory.h"

#include <fcntl.h>
#include <unistd.h>

static const char *const seeds[] = {
    TESTS_DIRECTORY "/fuzz/fdinfo/amdgpu", TESTS_DIRECTORY "/fuzz/fdinfo/amdgpu-5.15",
    TESTS_DIRECTORY "/fuzz/fdinfo/i915", TESTS_DIRECTORY "/fuzz/fdinfo/xe"};

static struct buffer read_seed(size_t number)
{
    struct buffer text = {0};
    int file = open(seeds[number], O_RDONLY | O_CLOEXEC);
    assert_true(buffer_read(&text, file, 8192) > 0);
    close(file);
    return text;
}

TEST(every_drivers_way_of_writing_sizes_counts_the_memory_once)
{
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        struct buffer text = read_seed(i);
        struct fdinfo info;
        fdinfo_parse(&info, text.data);
        assert_true(info.is_drm && info.has_id);
        assert_string_equal(info.address.text, "0000:03:00.0");
        assert_true(info.device_bytes == 8 * MIB && info.system_bytes == 2 * MIB);
        buffer_finish(&text);
    }
}

/* Of the first engine, over two seconds. */
static double step(struct fdinfo *last, const char *text)
{
    struct fdinfo now;
    double percents[FDINFO_ENGINE_LIMIT];
    fdinfo_parse(&now, text);
    fdinfo_compare(last, &now, 2, percents);
    *last = now;
    return percents[0];
}

TEST(engine_time_is_shared_by_its_capacity_and_starts_from_nothing)
{
    struct fdinfo last = {0};
    assert_true(step(&last, "drm-engine-gfx:\t500000000 ns\n") == 25);
    assert_true(step(&last, "drm-engine-gfx:\t2500000000 ns\ndrm-engine-capacity-gfx:\t4\n") == 25);
    assert_true(step(&last, "drm-engine-gfx:\t9900000000 ns\ndrm-engine-capacity-gfx:\t0\n") ==
                100);
}

/* nvtop issue 354 */
TEST(cycles_that_stand_still_or_step_back_give_no_sample_and_no_spike)
{
    struct fdinfo last = {0};
    assert_true(isnan(step(&last, "drm-cycles-ccs:\t1000\ndrm-total-cycles-ccs:\t5000\n")));
    assert_true(step(&last, "drm-cycles-ccs:\t1400\ndrm-total-cycles-ccs:\t6000\n") == 40);
    assert_true(isnan(step(&last, "drm-cycles-ccs:\t1400\ndrm-total-cycles-ccs:\t6000\n")));
    assert_true(isnan(step(&last, "drm-cycles-ccs:\t600\ndrm-total-cycles-ccs:\t7000\n")));
    assert_true(step(&last, "drm-cycles-ccs:\t1500\ndrm-total-cycles-ccs:\t8000\n") == 10);
}

TEST(a_size_that_cannot_be_is_unknown)
{
    static const char *const texts[] = {
        "drm-resident-vram:\t18446744073709551615 KiB\n", "drm-resident-vram:\t-5 KiB\n",
        "drm-resident-vram:\t5 parsecs\n", "drm-resident-vram:\t1000000000000001\n",
        "drm-resident-vram"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct fdinfo info;
        fdinfo_parse(&info, texts[i]);
        assert_true(isnan(info.device_bytes));
    }
}

TEST(damaged_text_gives_figures_in_range_or_none)
{
    uint64_t seed = 10;
    for (size_t round = 0; round < 4000; round++) {
        struct buffer bytes = read_seed(round % COUNT_OF(seeds)), twice = {0};
        for (int reading = 0; reading < 2; reading++) {
            for (uint32_t count = random_below(&seed, 6); count > 0; count--)
                mutate(&bytes, &seed);
            buffer_append(&twice, bytes.data, bytes.length);
        }
        assert_int_equal(LLVMFuzzerTestOneInput((uint8_t *)twice.data, twice.length), 0);
        buffer_finish(&bytes);
        buffer_finish(&twice);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_drivers_way_of_writing_sizes_counts_the_memory_once),
        cmocka_unit_test(engine_time_is_shared_by_its_capacity_and_starts_from_nothing),
        cmocka_unit_test(cycles_that_stand_still_or_step_back_give_no_sample_and_no_spike),
        cmocka_unit_test(a_size_that_cannot_be_is_unknown),
        cmocka_unit_test(damaged_text_gives_figures_in_range_or_none)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
