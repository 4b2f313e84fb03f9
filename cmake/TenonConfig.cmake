# find_package(Tenon) gives Tenon::tenon (the shared library), Tenon::tenon_static and Tenon::cli (the tenon program).
include("${CMAKE_CURRENT_LIST_DIR}/TenonTargets.cmake")
