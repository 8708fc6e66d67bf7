package scaffold

import (
	"fmt"
	"strings"
	"testing"
)

// manager is a Deployment with a service account, and a role that has some resources of a group.
func manager(name, container, group, resources string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {template: {spec: {serviceAccountName: %[1]s, containers: [{name: main, %[2]s}]}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s}, rules: [{apiGroups: [%[3]s], resources: [%[4]s], verbs: [update]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s}, roleRef: {kind: ClusterRole, name: %[1]s},
  subjects: [{kind: ServiceAccount, name: %[1]s, namespace: default}]}
`, name, container, group, resources)
}

func together(documents ...string) string { return strings.Join(documents, "\n---\n") }

var (
	operator = manager("web", "image: web", "example.com", "webs, zones")
	whole    = together(crds, operator)
)

// repository has plain manifests, and no program but those that are added.
func repository(more files) files {
	all := bare(files{"cmd/main.go": "", "deploy/all.yaml": whole})
	for name, text := range more {
		all[name] = text
	}
	return all
}

func TestPrograms(t *testing.T) {
	testWrite(t, map[string]writeTest{
		"the Dockerfile and the Makefile name one of several": {repository(files{
			"cmd/controller-tool/main.go": client, "cmd/queue/main.go": client,
			"Makefile":   "GO ?= go\ntool:\n\t$(GO) build -o bin/tool ./cmd/controller-tool\nbuild:\n\t$(ENV) $(GO) build -o bin/manager \\\n\t  cmd/queue/main.go\n",
			"Dockerfile": "FROM golang AS builder\nCOPY . .\nRUN make build ENV=CGO_ENABLED=0\nFROM scratch\nCOPY --from=builder /go/bin/manager /\nENTRYPOINT [\"/manager\"]",
		}), []string{"build: ./cmd/queue manifests:"}},
		"a placeholder": {repository(files{"cmd/main.go": "package main\nfunc main() {}", "cmd/serve/main.go": client}), []string{"build: ./cmd/serve isolate: true"}},
		"a client through its own packages": {repository(files{
			"cmd/a/main.go": "package main\nimport \"os\"\nfunc main() {}", "cmd/b/main.go": "package main\nimport \"web/app\"\nfunc main() {}", "app/app.go": "package app\nimport \"k8s.io/client-go/rest\"",
		}), []string{"build: ./cmd/b "}},
		"tags, linked variables, a nested module and a subcommand": {repository(files{
			"op/go.mod": "module op", "op/main.go": client,
			"build/Dockerfile": "ARG V=1.2\nFROM golang\nARG V\nCOPY . /src\nWORKDIR /src/op\nRUN go build -tags 'a b' -ldflags \"-s -w -X main.v=$V -X main.commit=$(git describe)\" -o /out/op\n" +
				"FROM scratch\nENV MODE=prod PATH=/bin\nCOPY --from=0 /out/op /bin/run\nENTRYPOINT [\"tini\", \"--\", \"/bin/run\", \"serve\"]\nCMD [\"--all\"]",
		}), []string{"build: ./op buildFlags: ['-tags=a,b', -ldflags=-X main.v=1.2] args: [serve, --all] env: {MODE: prod} manifests:"}},
		"a script builds it": {repository(files{
			"cmd/a/main.go": client, "cmd/b/main.go": client, "hack/build.sh": "src=./cmd/b\n(cd hack && true)\ngo build -o \"$PWD/bin/x\" ${src}",
			"Dockerfile": "FROM golang\nCOPY . .\nRUN ./hack/build.sh\nENTRYPOINT [\"/entrypoint.sh\"]",
		}), []string{"build: ./cmd/b manifests:"}},
		"goreleaser": {repository(files{"cmd/a/main.go": client, "cmd/b/main.go": client,
			".goreleaser.yml": "builds: [{main: ./cmd/b, binary: web, tags: [x], ldflags: '-X main.v={{.Version}} -X main.kind=oss'}]",
		}), []string{"build: ./cmd/b buildFlags: [-tags=x, -ldflags=-X main.kind=oss] manifests:"}},
		"ko": {repository(files{"cmd/a/main.go": client, "cmd/b/main.go": client, ".ko.yaml": "builds: [{id: b, dir: cmd/b, flags: [-tags, x]}]",
			"deploy/all.yaml": together(crds, manager("web", "image: 'ko://web/cmd/b'", "example.com", "webs")),
		}), []string{"build: ./cmd/b buildFlags: [-tags=x] manifests:"}},
		"files in the image": {repository(files{"main.go": client, "assets/pages/a.tmpl": "a", "LICENSE": "free",
			"Dockerfile": "FROM golang AS b\nWORKDIR /src\nCOPY . .\nRUN go build -o web\nFROM scratch\nWORKDIR /app\nCOPY --from=b /src/web .\nCOPY --from=b /src/assets/pages templates\nCOPY LICENSE /licenses/\nENTRYPOINT [\"./web\"]",
		}), []string{"build: . files: {/app/templates: assets/pages, templates: assets/pages} manifests:"}},
		"not in Go": {repository(files{"go.mod": "", "src/web.sh": "true", "Dockerfile": "FROM alpine\nCOPY src /app\nCMD sh /app/web.sh --all"}),
			[]string{"command: [sh, src/web.sh, --all] files: {/app: src} isolate: true", "to do []"}},
	})
}

func TestSeveralDeployments(t *testing.T) {
	testWrite(t, map[string]writeTest{
		"a helper comes first": {repository(files{"main.go": client, "deploy/all.yaml": together(crds, manager("web-certs", "image: web, args: [certs]", `""`, "secrets"), operator)}),
			[]string{"- name: manager build: . deployment: web isolate", "- name: certs build: . deployment: web-certs"}},
		"each has its program, and one is another project's": {repository(files{"cmd/core/main.go": client, "cmd/hooks/main.go": client,
			"deploy/all.yaml": together(crds, manager("web-hooks", "image: 'example.com/web-hooks:1'", `""`, "secrets"), manager("web-core", "image: x, command: [/core]", "example.com", "webs, zones"),
				manager("other", "image: other", `""`, "pods")),
		}), []string{"controllers: - name: core build: ./cmd/core deployment: web-core - name: hooks build: ./cmd/hooks deployment: web-hooks manifests:"}},
	})
}

func TestManifests(t *testing.T) {
	with := func(more files) files {
		more["main.go"], more["deploy/all.yaml"] = client, ""
		return repository(more)
	}
	const hunted = "web: apply Web/a"
	testWrite(t, map[string]writeTest{
		"the overlay that make deploys": {with(files{
			"config/default/kustomization.yaml": "resources: [all.yaml]", "config/default/all.yaml": whole, "config/live/kustomization.yaml": "resources: [../default]",
			"Makefile": "include mk/*.mk\nKUSTOMIZE = $(shell pwd)/bin/kustomize\n", "mk/deploy.mk": "OVERLAY ?= live\ndeploy: tools\n\t@$(KUSTOMIZE) build config/$(OVERLAY) | kubectl apply -f -\n",
		}), []string{"manifests: - config/live\n", hunted}},
		"files that make applies": {with(files{"a/crds.yaml": crds, "b/web.yaml": operator, "Makefile": "deploy:\n\tkubectl apply -f a/crds.yaml\n\tkubectl create -f b/web.yaml\n"}),
			[]string{"manifests: - a/crds.yaml - b/web.yaml\n", hunted}},
		"a chart that make installs": {with(files{"x/Chart.yaml": "name: web", "x/rendered": whole, "ci.yaml": "a: 1", "Makefile": "deploy:\n\thelm upgrade -i web ./x -f ci.yaml --set tag=$(shell date) --set a=b -n web\n"}),
			[]string{"{path: x, helm: [--values=ci.yaml, --set=a=b, --namespace=web]}", hunted}},
		"deep in the tree": {with(files{"a/b/c/d/web.yaml": operator, "e/f/g/crds.yaml": crds, "test/e2e/all.yaml": whole}), []string{"manifests: - e/f/g - a/b/c/d\n", hunted}},
		"a chart with dependencies": {with(files{"charts/web/rendered": operator, "charts/kinds/Chart.yaml": "name: kinds", "charts/kinds/rendered": crds,
			"charts/web/Chart.yaml": "{name: web, dependencies: [{name: kinds, repository: 'file://../kinds'}, {name: cache, repository: 'oci://example.com/charts'}]}",
		}), []string{"manifests: - charts/web\n", hunted}},
		"a chart that demands a value, and hides its CRDs": {with(files{"chart/Chart.yaml": "name: web", "chart/rendered": operator, "chart/demands": "--set=cloud.region=example",
			"chart/templates/a.yaml": `{{ required "a region is needed" .Values.cloud.region }}`, "chart/values.yaml": "{debug: false, crds: {enabled: false}}", "chart/--set=crds.enabled=true": crds,
		}), []string{"{path: chart, helm: [--set=cloud.region=example, --set=crds.enabled=true]}", hunted}},
		"an old kustomization": {with(files{"config/default/kustomization.yaml": "resources: [../all.yaml]\npatches: [args.yaml]", "config/all.yaml": whole,
			"config/default/args.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{name: main, args: [--patched]}]}}}}",
		}), []string{"manifests: - config/default\n", `with ["--patched"]`}},
		"a kustomization that lacks a file": {with(files{"config/default/kustomization.yaml": "resources: [../absent.yaml]"}),
			[]string{"The kustomization config/default does not build", "absent.yaml: no such file"}},
	})
}

func TestOtherSubjects(t *testing.T) {
	const annotated = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s/copy: 'true'}}}"
	testWrite(t, map[string]writeTest{
		"a built-in kind with an annotation": {repository(files{"main.go": client + "\nconst key = \"web.example.com/copy\"", "deploy/all.yaml": operator, sample: "",
			"docs/a.yaml": fmt.Sprintf(annotated, "theirs", "other.example.com"), "docs/b.yaml": fmt.Sprintf(annotated, "ours", "web.example.com"),
		}), []string{"\nconfigmap: apply ConfigMap/ours"}},
		"a kind that is made at run time": {repository(files{"main.go": client, "deploy/all.yaml": manager("web", "image: web", "apiextensions.k8s.io, example.com", "'*'")}),
			[]string{"standIns: [example.com/v1/Web]", "web: apply Web/a"}},
		"a reference in another folder": {files{sample: object("v1", "Web", "name: a", "{secretRef: {name: key}, color: blue}"),
			"examples/more.yaml": together(secret, "{apiVersion: v1, kind: ConfigMap, metadata: {name: blue}}"),
		}, []string{`web: apply Secret/key <nil> in ""; apply Web/a`}},
		"the config names its samples": {files{"odd/deep/er/still/web.yaml": object("v1", "Web", "name: named", "{k: 1}"),
			"unsettle.yaml": "{apiVersion: unsettle.dev/v1, kind: Config, controllers: [{name: m, build: ./cmd}], manifests: [config/default], samples: [odd/deep/er/still/web.yaml]}",
		}, []string{"web: apply Web/named", sample + ": there is a better sample of the kind"}},
		"the config leaves a kind out": {files{"config/samples/zone.yaml": object("v1", "Zone", "name: east", "{size: 1}"),
			"unsettle.yaml": "{apiVersion: unsettle.dev/v1, kind: Config, controllers: [{name: m, build: ./cmd}], manifests: [config/default], samples: [" + sample + "]}",
		}, []string{"zone.yaml: the config's `samples` has no Zone"}},
	})
}
