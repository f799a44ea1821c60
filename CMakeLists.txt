cmake_minimum_required(VERSION 3.16)
project(gpuwhy VERSION 0.1.0 LANGUAGES C)

option(GPUWHY_TESTS "Build the simulator, the test programs and the tools" OFF)
option(GPUWHY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GPUWHY_FUZZ "Build the fuzzer; needs clang and GPUWHY_SANITIZE" OFF)
option(GPUWHY_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 GPUWHY_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes -Wvla
                    -Wno-missing-field-initializers -fstack-protector-strong)
if(GPUWHY_WERROR)
  add_compile_options(-Werror)
endif()

# Static archives come first: each shared library adds about 0.3 ms to every start, and the binary
# then runs on servers that lack them. glibc stays shared, because NVML is loaded with dlopen().
function(find_dependency variable name package)
  find_library(${variable} NAMES lib${name}.a ${name})
  if(NOT ${variable})
    message(FATAL_ERROR "lib${name} is missing. On Debian and Ubuntu it is in ${package}.")
  endif()
endfunction()
find_dependency(JANSSON jansson libjansson-dev)
find_dependency(EVENT event_core libevent-dev)
find_dependency(CURSES ncursesw libncurses-dev)
find_dependency(TERMINFO tinfo libncurses-dev)
find_package(Threads REQUIRED)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/cmd/main\\.c$")
add_library(core STATIC ${core_sources})
# Code that runs once for each sample, or less, costs more in pages than in cycles.
set(cold_sources ${core_sources})
list(FILTER cold_sources INCLUDE REGEX "/src/(cmd|collect|compat|format|lease|analyze/rules)/")
set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-Os>)
target_include_directories(core PUBLIC src)
target_link_libraries(core PUBLIC ${JANSSON} ${EVENT} ${CURSES} ${TERMINFO}
                      Threads::Threads ${CMAKE_DL_LIBS} m)
if(GPUWHY_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  target_compile_options(core PUBLIC ${sanitizers} -fno-omit-frame-pointer)
  target_link_options(core PUBLIC ${sanitizers})
endif()

add_executable(gpuwhy src/cmd/main.c)
target_link_libraries(gpuwhy PRIVATE core)
target_link_options(gpuwhy PRIVATE -Wl,--gc-sections)
install(TARGETS gpuwhy)

if(GPUWHY_FUZZ)
  target_compile_options(core PUBLIC -fsanitize=fuzzer-no-link)
  add_executable(fuzz_readers tests/fuzz/fuzz_readers.c)
  target_link_libraries(fuzz_readers PRIVATE core -fsanitize=fuzzer)
endif()

if(GPUWHY_TESTS)
  add_subdirectory(sim)
  add_subdirectory(tools)
  add_subdirectory(tests)
endif()
