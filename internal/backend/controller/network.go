package controller

import "strings"

// noMetadata is a name that never resolves.
const noMetadata = "no-metadata.unsettle.invalid"

// metadataSwitches keep cloud SDKs from the machine's identity. Many ask for it past any proxy.
var metadataSwitches = map[string]string{
	"AWS_EC2_METADATA_DISABLED":           "true",
	"ALIBABA_CLOUD_ECS_METADATA_DISABLED": "true",
	"AZURE_POD_IDENTITY_AUTHORITY_HOST":   "http://" + noMetadata,
	"GCE_METADATA_HOST":                   noMetadata,
	"GCE_METADATA_IP":                     noMetadata,
	"GCE_METADATA_ROOT":                   noMetadata,
}

// SetDefault sets variables that the program does not have yet. Before Inherit, they outrank the Deployment's.
func (p *Program) SetDefault(value string, names ...string) {
	for _, name := range names {
		if _, own := p.Env[name]; !own {
			p.Env[name] = value
		}
	}
}

// UseProxy asks the program to send all its calls beyond loopback to a proxy, but for those that its own variables except.
func (p *Program) UseProxy(url string) {
	p.setInBothCases("HTTP_PROXY", p.inEitherCase("HTTP_PROXY", url))
	secure := p.inEitherCase("HTTPS_PROXY", url)
	for _, name := range []string{"HTTPS_PROXY", "ALL_PROXY", "GRPC_PROXY"} {
		p.setInBothCases(name, p.inEitherCase(name, secure))
	}
	direct := p.inEitherCase("NO_PROXY", "")
	if direct != "*" { // which some clients know only if it stands alone
		direct = strings.TrimPrefix(direct+",127.0.0.1,localhost", ",") // the API server is there
	}
	p.setInBothCases("NO_PROXY", direct)
	p.SetDefault(direct, "no_grpc_proxy")
	p.SetDefault("1", "NODE_USE_ENV_PROXY")
	if p.Sandbox == nil {
		for name, value := range metadataSwitches {
			p.SetDefault(value, name)
		}
	}
}

func (p *Program) inEitherCase(name, otherwise string) string {
	for _, name := range []string{name, strings.ToLower(name)} {
		if value, own := p.Env[name]; own {
			return value
		}
	}
	return otherwise
}

// setInBothCases is needed as clients differ in which they prefer.
func (p *Program) setInBothCases(name, value string) {
	p.Env[name], p.Env[strings.ToLower(name)] = value, value
}
