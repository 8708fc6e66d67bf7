package kinds

import (
	"slices"
	"strings"
	"testing"
)

func TestStandInsGuessAsTheirProjectsChose(t *testing.T) {
	for text, want := range map[string]Kind{
		"monitoring.coreos.com/v1/ServiceMonitor":             {Resource: "servicemonitors", Namespaced: true},
		"monitoring.coreos.com/v1/Prometheus":                 {Resource: "prometheuses", Namespaced: true},
		"gateway.networking.k8s.io/v1/Gateway":                {Resource: "gateways", Namespaced: true},
		"gateway.networking.k8s.io/v1/GatewayClass":           {Resource: "gatewayclasses"},
		"networking.istio.io/v1beta1/ServiceEntry":            {Resource: "serviceentries", Namespaced: true},
		"cert-manager.io/v1/ClusterIssuer":                    {Resource: "clusterissuers"},
		"cluster.x-k8s.io/v1beta1/Cluster":                    {Resource: "clusters", Namespaced: true},
		"security.openshift.io/v1/SecurityContextConstraints": {Resource: "securitycontextconstraints"},
	} {
		if got, err := ParseStandIn(text); err != nil || got.Resource != want.Resource || got.Namespaced != want.Namespaced {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{"ServiceMonitor": "want group/version/Kind", "networking.k8s.io/v1/Route": "Kubernetes' own"} {
		if _, err := ParseStandIn(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestStandInsShareACRDAndGiveWayToTheRealOne(t *testing.T) {
	v1, _ := ParseStandIn("example.com/v1/Route")
	beta, _ := ParseStandIn("example.com/v1beta1/Route")
	crds := StandIns(Catalog{v1, beta, v1}, nil)
	known, err := Known(crds)
	if got := known.Served(v1.GroupKind()); err != nil || len(crds) != 1 || !slices.Equal(got, []string{"v1", "v1beta1"}) {
		t.Errorf("%d CRDs serve %v: %v", len(crds), got, err)
	}
	if again := StandIns(Catalog{v1}, crds); len(again) > 0 {
		t.Errorf("a defined kind got a stand-in: %v", again)
	}
}
