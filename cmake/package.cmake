# cpack makes a .deb and a tarball for each component that is installed.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME tenon)
set(CPACK_PACKAGE_CONTACT "The Tenon developers" CACHE STRING "The maintainer that the .deb names")
set(CPACK_DEBIAN_TENON_DESCRIPTION
    "Tenon runs tensor code eagerly, or traces, differentiates, batches and compiles
it. It runs StableHLO programs exported from JAX, and reads and writes
safetensors, NumPy and TensorFlow checkpoints.")
set(CPACK_PACKAGE_FILE_NAME tenon-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                                WORLD_READ WORLD_EXECUTE)

get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS)

# Both tarballs unpack into the same folder.
set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/package_generator.cmake)
set(CPACK_ARCHIVE_TENON_FILE_NAME ${CPACK_PACKAGE_FILE_NAME})
string(REPLACE tenon- tenon-mpi- CPACK_ARCHIVE_MPI_FILE_NAME ${CPACK_PACKAGE_FILE_NAME})

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

set(CPACK_DEBIAN_TENON_PACKAGE_NAME tenon)
# Without a compiler the library still works, through its interpreter.
set(CPACK_DEBIAN_TENON_PACKAGE_RECOMMENDS "gcc | clang, libc6-dev, pkg-config")
set(CPACK_DEBIAN_TENON_PACKAGE_SUGGESTS "cmake, make, dataset-fashion-mnist")

set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "tenon (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_MPI_PACKAGE_RECOMMENDS mpi-default-bin)
set(CPACK_DEBIAN_MPI_DESCRIPTION "This package runs Tenon's replicas in the processes of an MPI job.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR})

include(CPack)
