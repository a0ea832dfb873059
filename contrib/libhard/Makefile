# Builds the C library under PREFIX: include/hard.h, lib/libhard.so, lib/libhard.a and
# lib/pkgconfig/hard.pc. It needs Go and a C compiler.

PREFIX ?= $(abspath ../../dist)
GO ?= go

lib := $(DESTDIR)$(PREFIX)/lib
include := $(DESTDIR)$(PREFIX)/include
build := CGO_ENABLED=1 $(GO) build -tags libhard
linker := -Wl,-soname,libhard.so.0,--version-script,$(CURDIR)/exports.map

.PHONY: install
install:
	mkdir -p '$(lib)/pkgconfig' '$(include)'
	$(build) -buildmode=c-shared -ldflags "-extldflags '$(linker)'" -o '$(lib)/libhard.so.0' .
	$(build) -buildmode=c-archive -o '$(lib)/libhard.a' .
	rm -f '$(lib)/libhard.h' '$(lib)/libhard.so.h'
	ln -sf libhard.so.0 '$(lib)/libhard.so'
	cp hard.h '$(include)'
	printf '%s\n' 'Name: hard' 'Description: Finds and reserves cores, GPUs and memory' 'Version: 0' \
		'Cflags: -I$(PREFIX)/include' 'Libs: -L$(PREFIX)/lib -lhard' 'Libs.private: -pthread -lresolv' >'$(lib)/pkgconfig/hard.pc'
