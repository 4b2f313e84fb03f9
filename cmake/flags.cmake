# The compiler's flags for everything in this folder. None reaches a project that includes it.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)

if(NOT top_level)
  # The kernels are of no use unoptimised, and our warnings are not that project's concern.
  add_compile_options(-O2 -w)
  set(CMAKE_UNITY_BUILD OFF)
  return()
endif()

option(TENON_WERROR "Treat warnings as errors" OFF)
option(TENON_COVERAGE "Count the lines that run, for gcov" OFF)
set(TENON_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wstrict-prototypes -Wmissing-prototypes
                    -Wvla -Wformat=2 -Wundef -Wwrite-strings -Wno-missing-field-initializers)
if(TENON_WERROR)
  add_compile_options(-Werror)
endif()
if(TENON_SANITIZE)
  add_compile_options(-fsanitize=${TENON_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${TENON_SANITIZE})
  add_compile_definitions(TENON_SANITIZED)
endif()
if(TENON_COVERAGE)
  add_compile_options(--coverage)
  add_link_options(--coverage)
endif()
