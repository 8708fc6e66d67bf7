PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
DIST_ENV ?= CGO_ENABLED=0
DIST_FLAGS ?= -trimpath
DIST_STAMP = -ldflags '-s -w -X github.com/unsettle-k8s/unsettle/internal/version.stamped=$(VERSION)'

.PHONY: dist schema docs

# The completions come from a build for this machine, whose flags let an archive reuse it.
dist: ## Write release archives and their checksums to dist/
	rm -rf dist
	mkdir -p dist/stage/completions dist/stage/schema
	echo '*' > dist/.gitignore
	cp -R LICENSE README.md docs dist/stage/
	$(DIST_ENV) go build $(DIST_FLAGS) $(DIST_STAMP) -o dist/stage/unsettle ./cmd/unsettle
	dist/stage/unsettle schema > dist/stage/schema/unsettle.json
	set -e; for shell in bash zsh fish; do dist/stage/unsettle completion $$shell > dist/stage/completions/unsettle.$$shell; done
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=unsettle_$(VERSION)_$${os}_$$arch; \
		cp -R dist/stage dist/$$name; \
		$(DIST_ENV) GOOS=$$os GOARCH=$$arch go build $(DIST_FLAGS) $(DIST_STAMP) -o dist/$$name/unsettle ./cmd/unsettle; \
		COPYFILE_DISABLE=1 tar -czf dist/$$name.tar.gz -C dist $$name; \
		rm -r dist/$$name; \
	done
	rm -r dist/stage
	cd dist && $$(command -v sha256sum || echo shasum -a 256) *.tar.gz > checksums.txt

schema: ## Write schema/unsettle.json from the types
	schema=$$(go run ./cmd/unsettle schema) && printf '%s\n' "$$schema" > schema/unsettle.json

docs: ## Write the manual's tables of flags and checks from the code
	go test ./cmd/unsettle/internal/cli -run TestManualTablesAreCurrent -update
