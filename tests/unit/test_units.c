#include "unit.h"

#include "base/clock.h"
#include "base/memory.h"

TEST(durations_take_units_and_nothing_else)
{
    static const struct {
        const char *text;
        double seconds;
    } good[] = {{"0.5", 0.5}, {"250ms", 0.25}, {"90s", 90},
                {"5m", 300},  {"2h", 7200},    {"7d", 604800}};
    static const char *const bad[] = {"",    "-1",    "s",   "1e3",     "0x10",
                                      "nan", "1.2.3", "5 s", "9999999d"};
    double seconds;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(units_parse_duration(good[i].text, &seconds));
        assert_true(seconds == good[i].seconds);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(units_parse_duration(bad[i], &seconds));
}

TEST(sizes_and_durations_read_well_at_their_edges)
{
    assert_string_equal(units_bytes_short(0).text, "0M");
    assert_string_equal(units_bytes_short(100).text, "1K");
    assert_string_equal(units_bytes_short(999 * MIB).text, "999M");
    assert_string_equal(units_bytes(1023 * MIB).text, "1.0 GiB");
    assert_string_equal(units_duration(59.9).text, "59s");
    assert_string_equal(units_duration(3599.9).text, "59m59s");
    assert_string_equal(units_duration(DAY + HOUR).text, "1d01h");
}

TEST(timestamps_survive_the_round_trip_and_honour_zones)
{
    double seconds;
    assert_string_equal(clock_format(1700000000.9996).text, "2023-11-14T22:13:21.000Z");
    assert_true(clock_parse("2023-11-15T00:13:20.25+02:00", &seconds));
    assert_string_equal(clock_format(seconds).text, "2023-11-14T22:13:20.250Z");
    assert_false(clock_parse("2023-11-14T22:13:20", &seconds));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_take_units_and_nothing_else),
        cmocka_unit_test(sizes_and_durations_read_well_at_their_edges),
        cmocka_unit_test(timestamps_survive_the_round_trip_and_honour_zones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
