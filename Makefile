# The front door to CMake's presets and to scripts/. docs/development.md describes the targets.

MODEL = HuggingFaceTB/SmolLM2-135M-Instruct
PROMPT = Why do camels travel in caravans?
# For `make install`, which also obeys DESTDIR.
PREFIX = /usr/local
# For `make package`: amd64, arm64, or if empty all that this machine can build.
ARCHS =
# One folder for `make tidy`; all of them if empty.
FOLDER =
# For `make fuzz`: some of the parsers, or all if empty, and the time for each.
PARSERS =
FUZZ_SECONDS = 600
# Debian's own, which sees the modules that apt installs.
PYTHON = /usr/bin/python3

# A compiler takes up to 1 GB for a dozen files at once, and 2 GB for a whole folder.
JOBS = $(shell scripts/count-jobs 1000)
UNITY_JOBS = $(shell scripts/count-jobs 2000)

sources = $(shell find $(wildcard include src tests bench examples deploy) -name '*.cpp' -o -name '*.h')
python_sources = $(shell find $(wildcard scripts tests bench) -name '*.py')
shell_sources = $(shell grep -rlE '^.!.*(ba)?sh$$' .ci scripts deploy $(wildcard bench))

# Sanitizers before GCC 14 crash at random where addresses are randomised widely.
fixed_addresses = $(shell setarch -R true 2>/dev/null && echo setarch -R)
# scripts/make-arm-root leaves this link only where a cross-build is possible.
arm_root = $(CURDIR)/build/arm-root
if_arm = if [ -e "$(arm_root)" ]; then
# A plug-in is built for each MPI whose launcher is installed.
installed_mpis = $(foreach mpi,openmpi mpich,$(if $(shell command -v mpirun.$(mpi)),$(mpi)))
pytest_marks = not slow

.NOTPARALLEL:
.PHONY: install package test-install fuzz
.PHONY: all demo test test-all test-unit test-arm test-cli test-sanitize test-threads lint \
	test-shaders lint-quick tidy format clean test-packages lint-packages test-build arm-configure arm-build

all:
	@[ -f build/build.ninja ] || [ "$$(getconf LONG_BIT)" != 32 ] || { \
	  echo "This system is 32-bit, and Caravan needs a 64-bit one. On a Raspberry Pi 3, 4, 5 or Zero 2,"; \
	  echo "write Raspberry Pi OS (64-bit) to the card. docs/install.md has more."; exit 1; } >&2
	@scripts/packages install build $(installed_mpis)
	@[ -f build/build.ninja ] || cmake --preset release || { scripts/packages explain build; exit 1; }
	@cmake --build build -j $(JOBS) --target installable

install: all
	@cmake --install build --prefix "$$(realpath -ms "$(patsubst ~/%,$(HOME)/%,$(PREFIX))")"

package: all
	@scripts/packages install package
	@scripts/make-packages $(JOBS) $(ARCHS)

demo: export demo_model := $(value MODEL)
demo: export demo_prompt := $(value PROMPT)
demo: all
	@build/caravan run -m "$$demo_model" --local 2 --chat -p "$$demo_prompt" -n 128

test: test-unit test-arm test-cli test-sanitize

test-all: pytest_marks =
test-all: test test-threads test-shaders test-install

test-install: test-packages package
	@scripts/packages install test-install
	$(PYTHON) -m pytest tests/install

test-unit: test-build
	ctest --preset test -j $(JOBS)

test-arm: arm-build
	$(if_arm) for cpu in cortex-a53 cortex-a76 max; do \
	  qemu-aarch64 -L "$(arm_root)" -cpu $$cpu build/arm/tests/test_kernels --gtest_brief=1 || exit; \
	done; fi

test-cli: test-build arm-build
	$(if_arm) export CARAVAN_ARM="$(CURDIR)/build/arm/caravan" CARAVAN_ARM_ROOT="$(arm_root)"; fi; \
	$(PYTHON) -m pytest -n $(JOBS) -m "$(pytest_marks)"

test-sanitize: test-packages
	cmake --preset sanitize
	cmake --build --preset sanitize -j $(UNITY_JOBS)
	$(fixed_addresses) ctest --preset sanitize -j $(JOBS)

test-threads: test-packages
	cmake --preset threads
	cmake --build --preset threads -j $(UNITY_JOBS)
	$(fixed_addresses) ctest --preset threads -j $(JOBS)

test-shaders: test-build
	build/tests/test_backend --gtest_also_run_disabled_tests --gtest_filter='Vulkan*'

fuzz: test-packages
	@scripts/packages install fuzz
	cmake --preset fuzz
	cmake --build build/fuzz -j $(UNITY_JOBS) --target fuzz
	$(fixed_addresses) $(PYTHON) tests/fuzz/run.py --jobs $(UNITY_JOBS) --seconds $(FUZZ_SECONDS) $(PARSERS)

lint: lint-quick tidy

lint-quick: lint-packages
	$(PYTHON) scripts/check_folders.py
	@clang-format --dry-run --Werror $(sources)
	@shellcheck $(shell_sources)
	@tsc -p web
	@# A Node.js that is not Debian's does not look among Debian's modules.
	@NODE_PATH=/usr/share/nodejs eslint --format unix web
	@$(PYTHON) -m black --check --diff --quiet $(python_sources)
	@$(PYTHON) -m flake8 $(python_sources)
	@$(PYTHON) -m mypy $(python_sources)

tidy: lint-packages $(if $(filter-out kernels,$(FOLDER)),,arm-configure)
	@cmake --preset test >/dev/null
	@$(PYTHON) scripts/tidy.py --jobs $(UNITY_JOBS) $(FOLDER)

format: lint-packages
	@clang-format -i $(sources)
	@$(PYTHON) -m black --quiet $(python_sources)

clean:
	rm -rf build

test-packages:
	@scripts/packages install build test mpi lab

lint-packages:
	@scripts/packages install build test mpi lint

test-build: test-packages
	cmake --preset test || { scripts/packages explain build test; exit 1; }
	cmake --build build -j $(JOBS)

arm-configure: test-packages
	@scripts/make-arm-root "$(arm_root)"
	@$(if_arm) cmake --preset arm >/dev/null; fi

arm-build: arm-configure
	@$(if_arm) cmake --build --preset arm -j $(UNITY_JOBS); fi
