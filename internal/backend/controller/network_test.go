package controller

import (
	"net/url"
	"testing"

	"golang.org/x/net/http/httpproxy"

	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

func TestUseProxy(t *testing.T) {
	const fakes, theirs = "http://127.0.0.1:1", "http://proxy.invalid:3128"
	deployment := project.Manager{Env: map[string]string{
		"NO_PROXY": "*", "no_proxy": ".invalid", "no_grpc_proxy": "*", "HTTPS_PROXY": theirs, "http_proxy": theirs, "all_proxy": theirs, "grpc_proxy": theirs,
		"AWS_EC2_METADATA_DISABLED": "false", "GCE_METADATA_HOST": "identity.invalid",
	}}
	for name, test := range map[string]struct {
		config, want map[string]string
		// via has the proxy that a client takes for a URL.
		via map[string]string
	}{
		"outranks the Deployment": {
			config: map[string]string{},
			want: map[string]string{
				"all_proxy": fakes, "grpc_proxy": fakes, "no_grpc_proxy": "127.0.0.1,localhost",
				"AWS_EC2_METADATA_DISABLED": "true", "GCE_METADATA_HOST": noMetadata,
			},
			via: map[string]string{"http://a.invalid": fakes, "https://a.invalid": fakes},
		},
		"lets out a host that the config names": {
			config: map[string]string{"NO_PROXY": "a.invalid", "AWS_EC2_METADATA_DISABLED": "false"},
			want:   map[string]string{"no_proxy": "a.invalid,127.0.0.1,localhost", "AWS_EC2_METADATA_DISABLED": "false"},
			via:    map[string]string{"https://a.invalid": "", "https://b.invalid": fakes},
		},
		"lets out all": {
			config: map[string]string{"no_proxy": "*"}, want: map[string]string{"NO_PROXY": "*"}, via: map[string]string{"https://a.invalid": ""},
		},
		"is turned off in both cases": {
			config: map[string]string{"HTTPS_PROXY": ""}, want: map[string]string{"https_proxy": "", "all_proxy": ""},
			via: map[string]string{"https://a.invalid": "", "http://a.invalid": fakes},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := Program{Command: []string{"manager"}, Env: test.config}
			p.UseProxy(fakes)
			if err := p.Inherit(deployment, "pod", nil); err != nil {
				t.Fatal(err)
			}
			for name, want := range test.want {
				if p.Env[name] != want {
					t.Errorf("%s is %q, want %q", name, p.Env[name], want)
				}
			}
			for _, client := range []httpproxy.Config{
				{HTTPProxy: p.Env["HTTP_PROXY"], HTTPSProxy: p.Env["HTTPS_PROXY"], NoProxy: p.Env["NO_PROXY"]},
				{HTTPProxy: p.Env["http_proxy"], HTTPSProxy: p.Env["https_proxy"], NoProxy: p.Env["no_proxy"]},
			} {
				for address, want := range test.via {
					to, _ := url.Parse(address)
					got, err := client.ProxyFunc()(to)
					if err != nil || (got == nil) != (want == "") || got != nil && got.String() != want {
						t.Errorf("with %+v, %s goes by %v (%v), want %q", client, address, got, err, want)
					}
				}
			}
		})
	}
}
