package recipe

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func repository(texts map[string]string) fstest.MapFS {
	files := fstest.MapFS{"cmd/a/main.go": {}, "cmd/b/main.go": {}, "go.mod": {}}
	for name, text := range texts {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

func TestMakefiles(t *testing.T) {
	var doubling strings.Builder
	for i := range 60 {
		fmt.Fprintf(&doubling, "V%d = $(V%d)$(V%[2]d)\n", i+1, i)
	}
	for name, test := range map[string]struct{ text, want string }{
		"the first of two defaults":      {"P ?= a\nP ?= b\nbuild:\n\tgo build ./cmd/$(P)", "[{cmd/a a []}]"},
		"a late variable":                {"T = -tags=$(X)\nX = x\nbuild: ; go build $(T) ./cmd/a", "[{cmd/a a [-tags=x]}]"},
		"an early variable":              {"X = x\nT := -tags=$(X)\nX = y\nbuild:\n\tgo build $(T) ./cmd/a", "[{cmd/a a [-tags=x]}]"},
		"a pattern rule":                 {"build: bin/web-amd64\nbin/web-%:\n\tgo build -o $@ example.com/web/cmd/b", "[{cmd/b web-amd64 []}]"},
		"another target, in a subshell":  {"build:\n\t(cd cmd/b && go build) && $(MAKE) a\na:\n\tgo build -o x $(shell pwd)/cmd/a", "[{cmd/b b []} {cmd/a x []}]"},
		"Windows' line ends":             {"build:\r\n\tgo build \\\r\n\t./cmd/a\r\n", "[{cmd/a a []}]"},
		"a definition is no rule":        {"define X\nbuild:\n\tgo build ./cmd/b\nendef\n", "[]"},
		"an image's build is not Go's":   {"build:\n\tdocker build ./cmd/a", "[]"},
		"rules and variables in circles": {"include Makefile\nA = $(A) x\nbuild: build\n\t$(MAKE) build\n\techo $(A)", "[]"},
		"variables that double":          {"V0 = x\n" + doubling.String() + "build:\n\techo $(V60)", "[]"},
	} {
		files := repository(map[string]string{"Makefile": test.text})
		if got := fmt.Sprint(Builds(files, ReadMakefile(files, ".").Commands("build"))); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestNothingIsRun(t *testing.T) {
	mark := filepath.Join(t.TempDir(), "ran")
	files := repository(map[string]string{
		"Makefile":   fmt.Sprintf("A := $(shell touch %s)\nB != touch %[1]s\nbuild:\n\techo $$(touch %[1]s) <(touch %[1]s) > %[1]s", mark),
		"Dockerfile": "FROM a\nRUN touch " + mark + " && make build",
	})
	images := ReadDockerfile(files, "Dockerfile")
	if _, err := os.Stat(mark); err == nil || len(images[0].Commands) != 3 {
		t.Errorf("the file was touched (%v), or the commands were not read: %q", err, images[0].Commands)
	}
}

func TestStages(t *testing.T) {
	files := repository(map[string]string{"conf/a.ini": "", "conf/b.txt": "", "images/Dockerfile": `
FROM golang AS base
ENV A="1 2" B=$A
WORKDIR /app
COPY conf/*.ini etc/
RUN <<END
go build -o /bin/a ./cmd/a
END
FROM base AS tool
CMD ["tool"]
FROM base
ENTRYPOINT exec /bin/a --a="$A"`})
	images := ReadDockerfile(files, "images/Dockerfile")
	last := images[0]
	got := fmt.Sprintf("%d %q %v %v %v", len(images), last.Entrypoint, last.Env, last.Files, Builds(files, last.Commands))
	if want := `2 ["/bin/a" "--a=1 2"] map[A:1 2 B:] map[/app/etc/a.ini:conf/a.ini] [{cmd/a a []}]`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
