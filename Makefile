# `make help` lists the targets.
BUILD ?= build
CFLAGS ?= -O2 -g
VERSION := $(shell sed -n 's/.* QUARKD_VERSION_TEXT "\(.*\)"/\1/p' proto/contract.h)
MAKEFLAGS += --no-builtin-rules
ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
.SECONDARY:
.DELETE_ON_ERROR:

# ---- What this machine has ----

CUDA_HOME ?= $(patsubst %/include/nvrtc.h,%,$(firstword $(wildcard /usr/local/cuda/include/nvrtc.h /opt/cuda/include/nvrtc.h /usr/include/nvrtc.h)))
CUDA ?= $(if $(and $(wildcard $(CUDA_HOME)/include/nvrtc.h),$(shell grep -sE '^\#define CUDA_VERSION 1[2-9]...' $(CUDA_HOME)/include/cuda.h)),1,0)

# Open MPI's wrapper knows --showme, and MPICH's -show.
MPICC ?= mpicc
MPI_WORDS := $(shell $(MPICC) --showme 2>/dev/null || $(MPICC) -show 2>/dev/null)
MPI ?= $(if $(MPI_WORDS),1,0)

HDF5 ?= $(shell pkg-config --exists hdf5 2>/dev/null && echo 1 || echo 0)
HDF5_FLAGS := $(if $(filter 1,$(HDF5)),$(patsubst -I%,-isystem %,$(shell pkg-config --cflags hdf5)))

FORTRAN_COMPILER ?= gfortran
FORTRAN ?= $(if $(shell command -v $(FORTRAN_COMPILER)),1,0)
FORTRAN_FLAGS = -std=f2018 -O2 -Wall -Wextra $(if $(WERROR),-Werror) -J$(BUILD)/include

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wformat=2 -Wno-format-nonliteral -Wno-unused-parameter \
            -Wno-missing-field-initializers $(if $(WERROR),-Werror)
COMMON := -std=gnu11 -D_GNU_SOURCE -pthread -fno-strict-aliasing -fno-math-errno -Iproto -I$(BUILD)/generated $(WARNINGS)
DAEMON_FLAGS := -Idaemon -fopenmp
ifeq ($(CUDA),1)
DAEMON_FLAGS += -DWITH_CUDA -DTOOLKIT_PATH='"$(CUDA_HOME)"' $(if $(filter /usr,$(CUDA_HOME)),,-isystem $(CUDA_HOME)/include)
endif
ifeq ($(MPI),1)
MPI_FLAGS := -DWITH_MPI $(patsubst -I%,-isystem %,$(filter -I%,$(MPI_WORDS)))
MPI_LIBS := $(filter -L% -l% -Wl%,$(MPI_WORDS))
DAEMON_FLAGS += $(MPI_FLAGS)
endif
# gcc brings libbacktrace, which gives a stack trace its functions and lines.
ifneq ($(shell $(CC) -include backtrace.h -E - </dev/null >/dev/null 2>&1 && echo found),)
BACKTRACE_FLAGS := -DWITH_LIBBACKTRACE
BACKTRACE_LIBS := -lbacktrace
endif
ifeq ($(HOST_DEBUG),1)
DAEMON_FLAGS += -DHOST_DEBUG
override CFLAGS += -Og -g -fno-omit-frame-pointer
endif
ifeq ($(DEVICE_DEBUG),1)
DAEMON_FLAGS += -DDEVICE_DEBUG
endif
LIBRARY_FLAGS := -Iclient/c
PLAIN_COMPLEX := $(shell $(CC) -fcx-limited-range -Werror -E - </dev/null >/dev/null 2>&1 && echo -fcx-limited-range)
ifdef SANITIZE
SANITIZERS := -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
endif
COMPILE = $(CC) $(COMMON) $(FLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) -fPIC -MMD -MP -c -o $@ $<
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -pthread -o $@

DAEMON_LIBS := -fopenmp -lnng -luv -lprotobuf-c -lxxhash -lyaml -lsystemd -lmbedcrypto -lhwloc $(BACKTRACE_LIBS) -llapack -lblas -ldl -lm $(MPI_LIBS)
LIBRARY_LIBS := -lnng -lprotobuf-c -lxxhash -lz -lm
# daemon/server/nng_mending.c has to wrap calls within nng, which takes the static library.
NNG_ARCHIVE ?= $(wildcard $(shell $(CC) -print-file-name=libnng.a))
MENDED_NNG := -Wl,--wrap=nng_stream_recv,--wrap=nng_stream_send $(if $(NNG_ARCHIVE),$(NNG_ARCHIVE) -lmbedtls -lmbedx509)

# ---- Sources ----

objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))
CUDA_SOURCES := $(filter-out %/absent.c,$(wildcard daemon/cuda/*.c))
MAIN_SOURCES := daemon/main.c daemon/server/nng_mending.c
DAEMON_SOURCES := $(filter-out $(MAIN_SOURCES) daemon/cuda/% %/cpu_kernels.c daemon/comms/$(if $(filter 1,$(MPI)),absent,mpi).c,$(wildcard daemon/*.c daemon/*/*.c daemon/*/*/*.c)) \
                  $(if $(filter 1,$(CUDA)),$(CUDA_SOURCES),daemon/cuda/absent.c)
KERNEL_SOURCES := $(sort $(wildcard daemon/kernels/*.h)) daemon/cuda/entry.cuh
LIBRARY_SOURCES := $(wildcard client/c/*.c client/c/*/*.c)
CLI_SOURCES := $(wildcard client/cli/*.c client/cli/batch/*.c client/cli/selftest/*.c)
REFERENCE_SOURCES := $(wildcard client/cli/selftest/reference*.c)
MILC_SOURCES := $(wildcard client/milc/*.c)
SUPPORT_SOURCES := $(wildcard tests/support/*.c)
TEST_SOURCES := $(filter-out $(if $(filter 1,$(CUDA)),,tests/test_cuda%) $(if $(filter 1,$(MPI)),,tests/test_mpi%),$(wildcard tests/test_*.c))

# By precision and number of spins.
KERNEL_BUILDS := 0_4 1_4 2_4 0_1 1_1 2_1
kernel_flags = -DPRECISION=$(word 1,$(subst _, ,$(1))) -DSPINS=$(word 2,$(subst _, ,$(1)))
# They take most of a build's time, so a build that only checks the host code can borrow those of another.
KERNELS_FROM ?= $(BUILD)
KERNEL_OBJECTS := $(KERNEL_BUILDS:%=$(KERNELS_FROM)/objects/cpu_kernels_%.o)
PROTO_OBJECTS := $(call objects,$(wildcard proto/*.c)) $(BUILD)/objects/quarkd.pb-c.o
DAEMON_OBJECTS := $(KERNEL_OBJECTS) $(call objects,$(DAEMON_SOURCES))
GENERATED := $(addprefix $(BUILD)/generated/,quarkd.pb-c.h source_list.h) $(addprefix $(BUILD)/include/,quarkd.h quarkd_codes.h quarkd_eigen.h quarkd_force.h quarkd_layout.h quarkd_measure.h quarkd_profile.h)
GAUGE_READERS := milc milc_text lime nersc openqcd npy
LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES)) $(PROTO_OBJECTS)
EXAMPLES := pion chroma $(if $(filter 1,$(MPI)),parallel)
MILC_HOME := $(addprefix milc/,lib/libquda.so include/quda.h include/quda_milc_interface.h)
OPTIONAL := $(if $(filter 1,$(HDF5)),lib/quarkd/quarkctl-hdf5.so) $(if $(filter 1,$(FORTRAN)),bin/example-fortran)
TESTS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(TEST_SOURCES))

# ---- Targets ----

.PHONY: all tests demo test check bench soak races fuzz fuzzers packages format lint clean help

all: $(addprefix $(BUILD)/,bin/quarkd bin/quarkctl lib/libquarkd.so lib/libquarkd.a $(MILC_HOME) $(EXAMPLES:%=bin/example-%) $(OPTIONAL)) ## build the daemon, quarkctl and the libraries
	@echo "quarkd: built in $(BUILD)/ $(if $(filter 1,$(CUDA)),with the CUDA headers in $(CUDA_HOME),for the CPU only: no headers of CUDA 12 or later are in use)"
	@echo "quarkd: $(if $(filter 1,$(MPI)),with the MPI of $(MPICC),without MPI: each daemon runs alone)"
	@echo "quarkd: $(if $(filter 1,$(HDF5)),with,without) HDF5 output, and $(if $(filter 1,$(FORTRAN)),with,without) the Fortran module"
	@$(if $(NNG_ARCHIVE),,echo "quarkd: without libnng.a, so a client that dies can harm the daemon: see docs/reliability.md")

tests: all $(TESTS) $(addprefix $(BUILD)/tests/,faulty-quarkd milc-calls bind-near nvtx-recorder.so idle-driver.so soak) ## build the tests too

demo: packages ## install what is missing, build, and compute a pion correlator on a new field
	@$(MAKE) --no-print-directory all
	@scripts/demo $(BUILD)

test: packages ## install what is missing, build, and run the tests; ONLY='pattern*' picks some by name
	@$(MAKE) --no-print-directory check

check: tests ## the same, installing nothing
	@ONLY='$(ONLY)' scripts/run-tests $(BUILD)

bench: all ## reproduce the figures of docs/performance.md, as tables and in build/bench.json
	@python3 bench/run.py --build $(BUILD)
	@python3 bench/analysis.py --build $(BUILD)
	@python3 bench/accuracy.py --build $(BUILD)
	@python3 bench/deflation.py --build $(BUILD)

soak: tests ## reproduce the figures of docs/reliability.md: fairness, latency, and 100000 solves among kills. Run it as root
	@$(BUILD)/tests/soak

# ThreadSanitizer does not follow OpenMP or MPI.
races: all ## run the tests of the service under ThreadSanitizer
	@OMP_NUM_THREADS=1 TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=0 MASKS= RUNS='test_batch$$|daemon|operation|protocol|recovery|remote|sharing|users' \
	    $(MAKE) --no-print-directory check BUILD=build-threads KERNELS_FROM=$(BUILD) CUDA=0 MPI=0 HDF5=0 FORTRAN=0 CFLAGS='-O1 -g1' SANITIZE=thread

FUZZ_SECONDS ?= 600
fuzz: ## run each libFuzzer target for FUZZ_SECONDS under ASan and UBSan; ONLY='pattern*' picks some. It needs clang
	@$(MAKE) --no-print-directory fuzzers BUILD=build-fuzz CC=clang CUDA=0 MPI=0 CFLAGS='-O1 -g1' SANITIZE=address,undefined,fuzzer-no-link
	@ONLY='$(ONLY)' scripts/run-fuzzers build-fuzz $(FUZZ_SECONDS)

fuzzers: $(addprefix $(BUILD)/fuzz/,$(GAUGE_READERS) array propagator space config job requests seeds)

packages: ## install the Debian or Ubuntu packages that are missing
	@scripts/install-packages

C_FILES = $(shell find proto daemon client tests examples -name '*.[ch]' -o -name '*.cuh')
TIDY_FILES = $(wildcard proto/*.c) $(MAIN_SOURCES) daemon/cuda/absent.c daemon/comms/absent.c $(DAEMON_SOURCES) $(LIBRARY_SOURCES) $(CLI_SOURCES) $(MILC_SOURCES) \
             $(SUPPORT_SOURCES) $(TEST_SOURCES) $(wildcard tests/*/*.c) $(EXAMPLES:%=examples/%.c) $(if $(filter 1,$(HDF5)),client/cli/hdf5/image.c)
TIDY = clang-tidy --quiet $(1) -- $(COMMON) $(DAEMON_FLAGS) $(LIBRARY_FLAGS) -Itests -Iclient/cli -Iclient/milc $(HDF5_FLAGS) \
       $(if $(filter-out 0,$(THOROUGH)),,-Xclang -analyzer-config -Xclang max-nodes=15000)

format: ## lay the code out as `make lint` wants it
	@clang-format -i $(C_FILES)
	ruff format .

lint: $(addprefix tidy/,$(sort $(TIDY_FILES))) $(addprefix tidy-kernels/,$(KERNEL_BUILDS)) ## clang-format, clang-tidy, ruff and mypy
	@clang-format --dry-run --Werror $(C_FILES)
	ruff format --check .
	ruff check .
	mypy bench client/python examples

tidy/%: $(GENERATED)
	@$(call TIDY,$*) 2>/dev/null

tidy-kernels/%: $(GENERATED)
	@$(call TIDY,daemon/cpu/cpu_kernels.c) $(call kernel_flags,$*) 2>/dev/null

clean: ## remove the build
	rm -rf $(BUILD)

help: ## list the targets
	@sed -n 's/^\([a-z]*\):.*## \(.*\)/  make \1\t\2/p' Makefile packaging/install.mk | expand -t 18
	@echo "Variables: BUILD=dir, CUDA=0, CUDA_HOME=dir, MPI=0, MPICC=wrapper, HDF5=0, FORTRAN=0, SANITIZE=address,undefined, HOST_DEBUG=1, DEVICE_DEBUG=1, WERROR=1, THOROUGH=1, KERNELS_FROM=build, CC, CFLAGS"

include packaging/install.mk

# ---- Rules ----

# Rewritten only when its text changes, so that what depends on it is rebuilt just then.
define update
	@mkdir -p $(@D); printf '%s\n' $(1) > $@.new; cmp -s $@.new $@ && rm $@.new || mv $@.new $@
endef
.PHONY: always

$(BUILD)/flags: always
	$(call update,$(CC) $(COMMON) $(DAEMON_FLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS))

$(BUILD)/generated/source_list.h: always
	$(call update,$(foreach f,$(KERNEL_SOURCES),'SOURCE($(basename $(notdir $(f))), "$(notdir $(f))", "$(f)")'))

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: proto/%.proto
	@mkdir -p $(@D)
	@command -v protoc-c >/dev/null || { echo "protoc-c is missing: run 'make packages'" >&2; exit 1; }
	protoc-c -Iproto --c_out=$(@D) $<

$(BUILD)/include/%.h: client/c/%.h
	@install -D -m 644 $< $@

$(BUILD)/include/quarkd_codes.h: proto/quarkd_codes.h
	@install -D -m 644 $< $@

$(BUILD)/objects/daemon/%: FLAGS = $(DAEMON_FLAGS)
$(BUILD)/objects/daemon/base/fatal.o: FLAGS += $(BACKTRACE_FLAGS)
$(BUILD)/objects/client/c/%: FLAGS = $(LIBRARY_FLAGS) $(PLAIN_COMPLEX)
$(BUILD)/objects/client/cli/%: FLAGS = -I$(BUILD)/include -Iclient/cli $(HDF5_FLAGS) $(PLAIN_COMPLEX)
$(BUILD)/objects/client/milc/%: FLAGS = -I$(BUILD)/include $(MPI_FLAGS) $(PLAIN_COMPLEX)
$(BUILD)/objects/examples/%: FLAGS = -I$(BUILD)/include $(MPI_FLAGS)
$(BUILD)/objects/tests/%: FLAGS = $(DAEMON_FLAGS) $(LIBRARY_FLAGS) -Itests -Iclient/cli -Iclient/milc $(PLAIN_COMPLEX)
$(BUILD)/objects/daemon/cuda/sources.o: $(KERNEL_SOURCES)

$(BUILD)/objects/%.o: %.c $(BUILD)/flags | $(GENERATED)
	@mkdir -p $(@D); echo "cc $<"
	@$(COMPILE)

$(BUILD)/objects/quarkd.pb-c.o: $(BUILD)/generated/quarkd.pb-c.c $(BUILD)/flags
	@mkdir -p $(@D); echo "cc $<"
	@$(COMPILE)

$(KERNEL_BUILDS:%=$(BUILD)/objects/cpu_kernels_%.o): $(BUILD)/objects/cpu_kernels_%.o: daemon/cpu/cpu_kernels.c $(BUILD)/flags
	@mkdir -p $(@D); echo "cc $< ($(call kernel_flags,$*))"
	@$(COMPILE) $(DAEMON_FLAGS) $(call kernel_flags,$*) -g1 $(if $(findstring fuzzer,$(SANITIZE)),-fno-sanitize=fuzzer-no-link)

$(BUILD)/kernels_from: always
	$(call update,$(KERNELS_FROM))

$(BUILD)/objects/daemon.a: $(DAEMON_OBJECTS) $(PROTO_OBJECTS) $(BUILD)/kernels_from
	@rm -f $@; $(AR) rcsT $@ $(filter %.o,$^)

$(BUILD)/bin/quarkd: $(call objects,$(MAIN_SOURCES)) $(BUILD)/objects/daemon.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(MENDED_NNG) $(DAEMON_LIBS)

# One object in which only quarkd_* is global, so that no inner name can clash with a program's.
$(BUILD)/objects/libquarkd.o: $(LIBRARY_OBJECTS)
	@$(LD) -r -o $@ $^
	@objcopy --wildcard --keep-global-symbol='quarkd_*' $@

$(BUILD)/lib/libquarkd.a: $(BUILD)/objects/libquarkd.o
	@mkdir -p $(@D); rm -f $@; $(AR) rcs $@ $^

$(BUILD)/lib/libquarkd.so: $(BUILD)/objects/libquarkd.o
	@mkdir -p $(@D)
	@$(LINK).$(VERSION) -shared -Wl,-soname,libquarkd.so.0 $< $(LIBRARY_LIBS)
	@ln -sf libquarkd.so.$(VERSION) $@.0; ln -sf libquarkd.so.0 $@

# MILC links -lquda. A folder and a name of its own keep this one from standing in for QUDA in any other program.
$(BUILD)/milc/lib/libquda.so: $(call objects,$(MILC_SOURCES)) $(LIBRARY_OBJECTS) client/milc/exports.map
	@mkdir -p $(@D)
	@rm -f $@; $(LINK) -shared -Wl,-soname,libquarkd-milc.so.0,--version-script=client/milc/exports.map $(filter %.o,$^) $(LIBRARY_LIBS) $(MPI_LIBS)
	@mv $@ $(@D)/libquarkd-milc.so.0; ln -s libquarkd-milc.so.0 $@

$(BUILD)/milc/include/%.h: client/milc/%.h
	@install -D -m 644 $< $@

$(BUILD)/bin/quarkctl: $(call objects,$(CLI_SOURCES)) $(BUILD)/lib/libquarkd.a
	@mkdir -p $(@D)
	@$(LINK) $^ -ljansson -lyaml -ldl $(LIBRARY_LIBS)

# Apart, because HDF5 brings thirty libraries that every quarkctl would have to load.
$(BUILD)/lib/quarkd/quarkctl-hdf5.so: $(call objects,client/cli/hdf5/image.c)
	@mkdir -p $(@D)
	@$(LINK) -shared $^ -ljansson $(shell pkg-config --libs hdf5)

$(BUILD)/objects/quarkd_fortran.o: client/fortran/quarkd.f90 | $(GENERATED)
	@mkdir -p $(@D); echo "fc $<"
	@$(FORTRAN_COMPILER) $(FORTRAN_FLAGS) -fPIC -c -o $@ $<

$(BUILD)/bin/example-fortran: examples/solve.f90 $(BUILD)/objects/quarkd_fortran.o $(BUILD)/lib/libquarkd.so
	@mkdir -p $(@D)
	@$(FORTRAN_COMPILER) $(FORTRAN_FLAGS) $(SANITIZERS) -o $@ $(filter-out %.so,$^) -L$(BUILD)/lib -lquarkd -Wl,-rpath,'$$ORIGIN/../lib'

$(BUILD)/bin/example-%: $(BUILD)/objects/examples/%.o $(BUILD)/lib/libquarkd.so
	@mkdir -p $(@D)
	@$(LINK) $< -L$(BUILD)/lib -lquarkd -lm -Wl,-rpath,'$$ORIGIN/../lib' $(if $(filter parallel,$*),$(MPI_LIBS))

$(BUILD)/objects/support.a: $(call objects,$(SUPPORT_SOURCES) $(REFERENCE_SOURCES))
	@rm -f $@; $(AR) rcsT $@ $^

$(BUILD)/tests/%: $(BUILD)/objects/tests/%.o $(BUILD)/objects/support.a $(BUILD)/lib/libquarkd.a $(BUILD)/objects/daemon.a
	@mkdir -p $(@D)
	@$(LINK) $^ -lcmocka -ljansson $(LIBRARY_LIBS) $(DAEMON_LIBS)

$(BUILD)/tests/faulty-quarkd: $(call objects,$(MAIN_SOURCES) $(wildcard tests/faults/*.c)) $(BUILD)/objects/daemon.a
	@mkdir -p $(@D)
	@$(LINK) $^ -Wl,--wrap=cpu_backend_create,--wrap=cuda_backend_create,--wrap=nng_close $(MENDED_NNG) $(DAEMON_LIBS)

$(BUILD)/tests/milc-calls: $(call objects,$(wildcard tests/milc/*.c)) $(BUILD)/objects/support.a $(BUILD)/milc/lib/libquda.so \
                          $(BUILD)/lib/libquarkd.a $(BUILD)/objects/daemon.a
	@mkdir -p $(@D)
	@$(LINK) $^ -Wl,-rpath,'$$ORIGIN/../milc/lib' -lcmocka $(LIBRARY_LIBS) $(DAEMON_LIBS)

$(BUILD)/tests/bind-near: $(call objects,tests/helpers/bind_near.c) $(BUILD)/objects/daemon.a
	@mkdir -p $(@D)
	@$(LINK) $^ -lhwloc

$(BUILD)/tests/nvtx-recorder.so: $(call objects,tests/helpers/nvtx_recorder.c)
	@mkdir -p $(@D)
	@$(LINK) -shared $^

$(BUILD)/tests/idle-driver.so: $(call objects,tests/helpers/idle_driver.c)
	@mkdir -p $(@D)
	@$(LINK) -shared -Wl,-soname,libcuda.so.1 $^

$(BUILD)/objects/tests/soak.o: $(call objects,$(wildcard tests/soak/*.c))
	@$(LD) -r -o $@ $^

FUZZ_LINK = @mkdir -p $(@D); $(LINK) -fsanitize=fuzzer $^

$(GAUGE_READERS:%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: $(call objects,tests/fuzz/gauge_file.c) $(LIBRARY_OBJECTS)
	$(FUZZ_LINK) -Wl,--defsym=fuzzed_format=$*_format $(LIBRARY_LIBS)

$(BUILD)/fuzz/array: $(call objects,tests/fuzz/array_file.c) $(LIBRARY_OBJECTS)
	$(FUZZ_LINK) $(LIBRARY_LIBS)

$(BUILD)/fuzz/propagator: $(call objects,tests/fuzz/propagator_file.c) $(LIBRARY_OBJECTS)
	$(FUZZ_LINK) $(LIBRARY_LIBS)

$(BUILD)/fuzz/space: $(call objects,tests/fuzz/space_file.c) $(LIBRARY_OBJECTS)
	$(FUZZ_LINK) $(LIBRARY_LIBS)

$(BUILD)/fuzz/job: $(call objects,tests/fuzz/job_file.c $(filter-out %/main.c,$(CLI_SOURCES))) $(LIBRARY_OBJECTS)
	$(FUZZ_LINK) -ljansson -lyaml -ldl $(LIBRARY_LIBS)

$(BUILD)/fuzz/config: $(call objects,tests/fuzz/config_file.c) $(BUILD)/objects/daemon.a
	$(FUZZ_LINK) $(DAEMON_LIBS)

$(BUILD)/fuzz/requests: $(call objects,tests/fuzz/requests.c tests/support/sample_requests.c) $(BUILD)/objects/daemon.a
	$(FUZZ_LINK) $(DAEMON_LIBS)

$(BUILD)/fuzz/seeds: $(call objects,tests/fuzz/seeds.c $(wildcard tests/support/sample_*.c) $(REFERENCE_SOURCES)) $(LIBRARY_OBJECTS)
	@mkdir -p $(@D); $(LINK) $^ $(LIBRARY_LIBS)

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
