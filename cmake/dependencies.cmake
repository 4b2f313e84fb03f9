# The libraries that Tenon links, by their pkg-config names. scripts/packages.txt has their Debian names.
set(tenon_packages jansson libxxhash libzip libprotobuf-c snappy libisal)

find_package(PkgConfig REQUIRED)
pkg_check_modules(TENON_PACKAGES REQUIRED IMPORTED_TARGET ${tenon_packages})
set(tenon_system_libraries -lpthread -lm -ldl)
set(tenon_libraries PkgConfig::TENON_PACKAGES ${tenon_system_libraries})
# What a user of the static library links. With package names in place of flags, pkg-config would ask for the
# development files of all that libzip links.
set(tenon_static_flags ${TENON_PACKAGES_LDFLAGS} ${tenon_system_libraries})

# Needed only to build.
find_program(TENON_PROTOC_C protoc-c REQUIRED)
find_path(TENON_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
mark_as_advanced(TENON_PROTOC_C TENON_DLPACK_INCLUDE_DIR)
