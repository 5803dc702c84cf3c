foreach(question includedir libdir libs system-libs)
  execute_process(COMMAND ${LLVM_INSTALL_DIR}llvm-config --${question}
                  OUTPUT_VARIABLE answer)
  string(STRIP "${answer}" llvm-${question})
endforeach()
add_definitions(-D__STDC_CONSTANT_MACROS -D__STDC_LIMIT_MACROS)
include_directories(src ${llvm-includedir})
link_directories(${llvm-libdir})

add_library(gbe SHARED src/front_end.cpp src/program.cpp src/llvm/llvm_gen_backend.cpp)
target_link_libraries(gbe
  clangFrontend clangSerialization clangDriver clangCodeGen clangParse clangSema clangAnalysis
  clangEdit clangAST clangLex clangBasic ${llvm-libs} ${llvm-system-libs})
install(TARGETS gbe LIBRARY DESTINATION ${BEIGNET_INSTALL_DIR})
