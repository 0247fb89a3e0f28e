# Installing and packaging. The Makefile includes this.
PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),/etc,$(PREFIX)/etc)
ROOT = $(DESTDIR)$(PREFIX)

.PHONY: install deb

# The programs find each other and their parts by their places under PREFIX. Settings that exist are kept.
install: all $(BUILD)/man/quarkd.1 $(BUILD)/man/quarkctl.1 ## install under PREFIX (/usr/local), within DESTDIR if that is set
	@umask 022; mkdir -p "$(ROOT)"/lib/pkgconfig "$(ROOT)"/lib/systemd/system "$(ROOT)"/share/doc/quarkd
	@install -D -m 755 -t "$(ROOT)/bin" $(BUILD)/bin/quarkd $(BUILD)/bin/quarkctl
	@install -D -m 644 -t "$(ROOT)/include" $(BUILD)/include/quarkd*.h $(BUILD)/include/quarkd.f90
	@install -m 644 -t "$(ROOT)/lib" $(BUILD)/lib/libquarkd.so.$(VERSION) $(BUILD)/lib/libquarkd.a
	@ln -sf libquarkd.so.$(VERSION) "$(ROOT)/lib/libquarkd.so.0"; ln -sf libquarkd.so.0 "$(ROOT)/lib/libquarkd.so"
	@install -D -m 644 -t "$(ROOT)/lib/quarkd/python" $(BUILD)/lib/quarkd/python/_structs.py
	@install -D -m 644 -t "$(ROOT)/lib/quarkd/milc/include" $(BUILD)/milc/include/*.h
	@install -D -m 644 -t "$(ROOT)/lib/quarkd/milc/lib" $(BUILD)/milc/lib/libquarkd-milc.so.0
	@install -D -m 644 -t "$(ROOT)/lib/quarkd/milc/lib/cmake/QUDA" $(BUILD)/milc/lib/cmake/QUDA/*
	@ln -sf libquarkd-milc.so.0 "$(ROOT)/lib/quarkd/milc/lib/libquda.so"
	@$(if $(filter 1,$(HDF5)),install -m 644 $(BUILD)/lib/quarkd/quarkctl-hdf5.so "$(ROOT)/lib/quarkd/")
	@umask 022; printf '%s\n' 'prefix=$(subst $() ,\ ,$(PREFIX))' 'Name: quarkd' 'Description: The client of the quarkd daemon' \
	    'Version: $(VERSION)' 'Cflags: -I$${prefix}/include' \
	    'Libs: -L$${prefix}/lib $(if $(filter /usr,$(PREFIX)),,-Wl$(COMMA)-rpath$(COMMA)$${prefix}/lib )-lquarkd' \
	    'Libs.private: $(LIBRARY_LIBS) -pthread' > "$(ROOT)/lib/pkgconfig/quarkd.pc"
	@umask 022; for unit in systemd/*.service; do \
	    sed 's|/usr/bin/quarkd|$(PREFIX)/bin/quarkd|; s|/etc/quarkd|$(SYSCONFDIR)/quarkd|' $$unit > "$(ROOT)/lib/systemd/system/$${unit##*/}"; done
	@install -D -m 644 systemd/quarkd.sysusers "$(ROOT)/lib/sysusers.d/quarkd.conf"
	@test -e "$(DESTDIR)$(SYSCONFDIR)/quarkd/quarkd.yaml" || install -D -m 644 -t "$(DESTDIR)$(SYSCONFDIR)/quarkd" systemd/quarkd.yaml
	@install -D -m 644 -t "$(ROOT)/share/man/man1" $(BUILD)/man/*.1
	@install -D -m 644 packaging/quarkd.bash "$(ROOT)/share/bash-completion/completions/quarkctl"
	@ln -sf quarkctl "$(ROOT)/share/bash-completion/completions/quarkd"
	@install -m 644 -t "$(ROOT)/share/doc/quarkd" README.md CHANGELOG.md LICENSE
	@for part in docs examples; do install -D -m 644 -t "$(ROOT)/share/doc/quarkd/$$part" $$part/*.*; done
	@install -D -m 644 -t "$(ROOT)/share/doc/quarkd/proto" proto/quarkd.proto
	@echo "quarkd: installed in $(ROOT)"

deb: all ## build a Debian package with the systemd units, in the build's folder
	@rm -rf $(BUILD)/deb
	@$(MAKE) --no-print-directory install PREFIX=/usr SYSCONFDIR=/etc DESTDIR=$(BUILD)/deb
	@packaging/make-deb $(BUILD)/deb $(VERSION) $(BUILD)

COMMA := ,

$(BUILD)/man/%.1: $(BUILD)/bin/% packaging/manual
	@mkdir -p $(@D); packaging/manual $< > $@
