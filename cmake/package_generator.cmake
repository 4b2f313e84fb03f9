# cpack reads this for each generator. A tarball holds one folder, and a .deb the root.
string(COMPARE EQUAL "${CPACK_GENERATOR}" TGZ CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY)
