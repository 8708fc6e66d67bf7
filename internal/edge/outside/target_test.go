package outside

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/backend/egress"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func decoded[T any](text string) (value T) {
	return *must(&value, yaml.Unmarshal([]byte(text), &value))
}

// inCluster has db-0, which is ready, db-1, which runs but is not, and a pod that no fake stands for.
func inCluster(t *testing.T, more ...scenario.Fake) *rig {
	db := must(scenario.ParsePodSelector("app=db"))
	r := must(rigOf(t, append([]scenario.Fake{
		{Name: "metrics", Pods: db, Ports: []int{9090}, HTTP: &scenario.HTTP{Routes: says("metrics")}},
		{Name: "db", Pods: db, Ports: []int{8080}, HTTP: &scenario.HTTP{Routes: says("db")}},
		{Name: "named", Hosts: []string{"cache", "*.cloud.invalid"}, HTTP: &scenario.HTTP{Routes: says("named")}},
	}, more...)...))
	const running = "containerStatuses: [{name: main, state: {running: {}}}, {name: late, state: {waiting: {}}}]"
	const ready = running + ", conditions: [{type: Ready, status: 'True'}]"
	r.cluster.pods = decoded[[]corev1.Pod](`
- metadata: {namespace: ns, name: db-0, labels: {app: db}}
  spec: {hostname: db-0, subdomain: peers, containers: [{ports: [{name: web, containerPort: 8080}]}]}
  status: {podIP: 198.51.100.2, ` + ready + `}
- {metadata: {namespace: ns, name: db-1, labels: {app: db}}, spec: {hostname: db-1, subdomain: peers}, status: {podIP: 198.51.100.3, ` + running + `}}
- {metadata: {namespace: ns, name: other}, status: {podIP: 198.51.100.4, ` + ready + `}}
- {metadata: {namespace: ns, name: ended, labels: {app: db}}, status: {podIP: 198.51.100.5}}`)
	r.cluster.services = decoded[[]corev1.Service](`
- {metadata: {namespace: ns, name: db}, spec: {clusterIP: 203.0.113.1, selector: {app: db}, ports: [{port: 80, targetPort: web}]}}
- {metadata: {namespace: ns, name: peers}, spec: {clusterIP: None, selector: {app: db}}}
- {metadata: {namespace: ns, name: cache}, spec: {clusterIP: 203.0.113.2, selector: {app: cache}}}
- {metadata: {namespace: ns, name: empty}, spec: {clusterIP: 203.0.113.3, selector: {app: none}, ports: [{port: 80}]}}
- {metadata: {namespace: ns, name: alias}, spec: {type: ExternalName, externalName: eu.cloud.invalid}}`)
	return r
}

func (r *rig) resolve(name string) (address netip.Addr, canonical string) {
	m := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name + "."), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}}}
	if err := m.Unpack(r.Resolve(must(m.Pack()))); err != nil {
		r.Fatal(err)
	}
	for _, answer := range m.Answers {
		if a, ok := answer.Body.(*dnsmessage.AResource); ok {
			address, canonical = netip.AddrFrom4(a.A), answer.Header.Name.String()
		}
	}
	return address, canonical
}

// dial does what a sandbox does, and touches no network.
func (r *rig) dial(_ context.Context, _, address string) (net.Conn, error) {
	host, port, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	if err != nil {
		if ip, _ = r.resolve(host); !ip.IsValid() {
			return nil, errors.New("no such host")
		}
	}
	serve := r.Connect(netip.MustParseAddrPort(net.JoinHostPort(ip.String(), port)))
	if serve == nil {
		return nil, errors.New("refused")
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	conn := must(net.Dial("tcp", listener.Addr().String()))
	go serve(must(listener.Accept()))
	return conn, nil
}

func (r *rig) client(ca []byte) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &http.Client{Transport: &http.Transport{DialContext: r.dial, TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
}

func get(client *http.Client, url string) string {
	response, err := client.Get(url)
	if err != nil {
		return errors.Unwrap(err).Error()
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func TestWhoAnswers(t *testing.T) {
	r := inCluster(t)
	for _, test := range []struct {
		origin, want string
		unanswered   bool
	}{
		{"http://db", "db", false},
		{"https://DB.ns.svc:80", "db", false},
		{"http://db.ns.svc.cluster.local", "db", false},
		{"http://peers.ns:9090", "metrics", false},
		{"https://db-0.peers.ns.svc:8080", "db", false},
		{"http://198-51-100-2.ns.pod.cluster.local:8080", "db", false},
		{"https://198.51.100.3:9090", "metrics", false},
		{"http://cache.ns.svc:1234", "named", false},
		{"https://eu.cloud.invalid", "named", false},
		{"http://alias.ns", "named", false},
		// A cluster would not have answered either.
		{"http://db.ns:8080", "refused", false},
		{"http://empty.ns", "refused", false},
		{"http://198.51.100.5:8080", "refused", false},
		{"http://db-1.peers.ns.svc:8080", "no such host", false},
		// A fake is missing.
		{"http://198.51.100.2:7070", "connection reset by peer", true},
		{"http://198.51.100.4:8080", "connection reset by peer", true},
		{"http://elsewhere.invalid", "no such host", true},
	} {
		before := len(r.Options.Log.History(history.Quiet).Unanswered())
		got := get(r.client(r.CA.CertPEM), test.origin+"/who")
		if unanswered := len(r.Options.Log.History(history.Quiet).Unanswered()) > before; !strings.HasSuffix(got, test.want) || unanswered != test.unanswered {
			t.Errorf("%+v: got %q, and unanswered is %v", test, got, unanswered)
		}
	}
	if _, canonical := r.resolve("db.ns.svc"); canonical != "db.ns.svc.cluster.local." {
		t.Errorf("the canonical name is %s", canonical)
	}
}

func TestAConnectionEndsWithItsPod(t *testing.T) {
	r := inCluster(t)
	client := r.client(nil)
	first := get(client, "http://db/who")
	r.cluster.Lock()
	r.cluster.pods = nil
	r.cluster.Unlock()
	if second := get(client, "http://db/who"); first != "db" || second != "refused" {
		t.Errorf("got %q, and then %q", first, second)
	}
}

func TestAPodPresentsTheCertificateThatItsOperatorIssued(t *testing.T) {
	r := inCluster(t)
	own := must(certs.Loopback())
	issued := must(own.Issue("db.ns.svc"))
	r.cluster.secrets = []corev1.Secret{{}, {Data: map[string][]byte{
		"tls.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issued.Certificate[0]}),
		"tls.key": must(keyutil.MarshalPrivateKeyToPEM(issued.PrivateKey)),
	}}}
	if got := get(r.client(own.CertPEM), "https://db.ns.svc:80/who"); got != "db" {
		t.Errorf("got %q", got)
	}
	seen := r.Options.Log.Len()
	if got := get(r.client(own.CertPEM), "https://db.ns:80/who"); !strings.Contains(got, "unknown authority") {
		t.Errorf("for a name that the certificate lacks, got %q", got)
	}
	if entries, grew := r.Options.Log.Since(seen); len(entries) == 0 {
		<-grew
	}
	if last := r.last(); last.Protocol != history.TLS || !last.Unanswered || last.Fake != "db" {
		t.Errorf("the history has %+v", last)
	}
}

func TestTheAPIServerReachesOnlyPodsAndNodes(t *testing.T) {
	r := inCluster(t)
	for address, want := range map[string]error{
		"198.51.100.2:8080": nil, "192.0.2.1:10250": nil, "198.51.100.4:8080": nil, "198.51.100.5:8080": nothingIsUp,
		"203.0.113.1:80": egress.ErrBlocked, "eu.cloud.invalid:443": egress.ErrBlocked, "192.0.2.9:443": egress.ErrBlocked,
	} {
		if _, err := r.Dial(t.Context(), address); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", address, err, want)
		}
	}
}
