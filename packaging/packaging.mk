# Installing, packaging, system tests and fuzzing. docs/install.md explains the variables.

PREFIX ?= /usr/local
# A directory of prebuilt binaries. If empty, each package compiles the sources.
BINARIES ?=
# Names from tests/system/NAME.test.sh; all of them by default.
SYSTEM_TESTS ?=
# Names from fuzz/fuzz_targets; all of them by default.
FUZZ_TARGETS ?=
FUZZ_SECONDS ?= 600

export PREFIX DESTDIR BINARIES

.PHONY: install uninstall tarball deb rpm pot test-system fuzz

install uninstall:
	packaging/install.sh $@

tarball:
	packaging/tarball.sh

deb rpm: tarball
	packaging/package.sh $@

pot:
	packaging/po/update.sh

test-system:
	tests/system/harness/prepare-host.sh
	$(MAKE) -f packaging/packaging.mk deb rpm
	tests/system/harness/run-all.sh $(SYSTEM_TESTS)

fuzz:
	fuzz/run.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS)
