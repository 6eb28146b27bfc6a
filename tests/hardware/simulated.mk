# Builds known.hip for the simulated GPU. It is read after tests/programs/Makefile, whose variables it takes.

$(OUT)/objects/known.o: ../hardware/known.hip
	$(HIP_COMPILE)

$(OUT)/known: $(OUT)/objects/known.o $(FIRST_ISA)
	$(CXX) -pthread -rdynamic $^ $(HSA) $(HIP_LIB)/libamdhip64.so $(call folders,$(HSA_LIB) $(HIP_LIB)) -o $@
