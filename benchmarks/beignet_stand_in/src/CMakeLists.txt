find_path(ICD_HEADERS ocl_icd.h)
include_directories(../include ${ICD_HEADERS})
add_library(cl SHARED icd.c)
install(TARGETS cl LIBRARY DESTINATION ${BEIGNET_INSTALL_DIR})
