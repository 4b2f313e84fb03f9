# The libraries that Tenon links, by their pkg-config names. scripts/packages.txt has their Debian names.
set(tenon_packages jansson libxxhash libzip libprotobuf-c snappy libisal)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(TENON_PACKAGES REQUIRED IMPORTED_TARGET ${tenon_packages})
set(tenon_libraries PkgConfig::TENON_PACKAGES Threads::Threads m ${CMAKE_DL_LIBS})

# Needed only to build.
find_program(PROTOC_C protoc-c REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
