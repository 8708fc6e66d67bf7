package history

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// A Protocol is how a controller reached for something beyond the API server.
type Protocol string

// The protocols of calls. DNS, TCP and TLS are as far as a call got, or all that is known of it.
const (
	Exec  Protocol = "exec"
	Logs  Protocol = "logs"
	DNS   Protocol = "dns"
	TCP   Protocol = "tcp"
	TLS   Protocol = "tls"
	HTTP  Protocol = "http"
	HTTPS Protocol = "https"
	GRPC  Protocol = "grpc"
)

// Spoke is what the first bytes of a connection that no fake took were in.
type Spoke string

// What callers speak, apart from HTTP and gRPC.
const (
	SpokeRedis    Spoke = "Redis"
	SpokePostgres Spoke = "PostgreSQL"
	SpokeMongo    Spoke = "MongoDB"
	SpokeTLS      Spoke = "TLS"
	SpokeOther    Spoke = "non-HTTP"
)

// Convert is the Op of a call to a conversion webhook.
const Convert = "convert"

// ToAPI reports whether the request went to the API server.
func (r *Request) ToAPI() bool { return r.Fake == "" && r.Webhook == "" && r.Protocol == "" }

// Streams reports whether the API server only passes the request on to a pod, a Service or a node.
func (r *Request) Streams() bool {
	return r.ToAPI() && slices.Contains([]string{"attach", "exec", "log", "portforward", "proxy"}, r.Subresource)
}

// MayChange reports whether an answered request changed something, or may have in a fake that is the user's program.
func (r *Request) MayChange() bool { return r.Answer.Changed || r.Protocol == TCP && r.Op == "send" }

// Address is the host that was called, with the port if that is known.
func (r *Request) Address() string {
	if r.Port == 0 {
		return r.Host
	}
	return net.JoinHostPort(r.Host, strconv.Itoa(r.Port))
}

// Asked says what a call beyond the API server asked for, as in "GET https://example.com:443/a".
func (r *Request) Asked() string {
	switch r.Protocol {
	case Exec:
		return "exec of `" + strings.Join(r.Command, " ") + "` in container " + r.Container
	case Logs:
		return "the log of container " + r.Container
	case DNS:
		return "the name " + r.Host
	case TCP:
		return strings.TrimSpace("a "+string(r.Spoke)) + " connection to " + cmp.Or(r.Address(), r.Fake)
	case TLS:
		return "a TLS connection to " + r.Address()
	case GRPC:
		return "gRPC " + r.Address() + r.Path
	case HTTP, HTTPS:
		return r.Method + " " + string(r.Protocol) + "://" + r.Address() + r.Path
	}
	return r.Method + " " + r.Path
}

// Unanswered returns, once each, the calls that no fake had an answer for. It leaves out
// a host that a fake answered at another time, as when a call came before its pod.
func (h *History) Unanswered() (calls []*Request) {
	seen, served, assigned := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, e := range h.Entries {
		switch r := e.Request; {
		case e.Revision != nil:
			if address := addressOf(e.Revision.Object); address != "" {
				assigned[address] = true
			}
		case r == nil:
		case r.Fake == "" && r.Pod == "" && assigned[r.Host]: // its pod or Service is gone, so no fake is lacking
		case r.Unanswered || r.Fake != "" && r.Op == "": // older histories lack the mark
			if key := r.Fake + " " + r.Asked(); !seen[key] {
				seen[key], calls = true, append(calls, r)
			}
		case r.Fake != "" && r.Host != "":
			served[r.Host], served[r.Address()] = true, true
		}
	}
	return slices.DeleteFunc(calls, func(r *Request) bool { return r.Fake == "" && served[r.Address()] })
}

// addressOf is the address that the cluster gave a pod or a Service.
func addressOf(object *unstructured.Unstructured) string {
	switch {
	case Is(object, "Pod"):
		return untyped.Text(object, "status", "podIP")
	case Is(object, "Service"):
		return untyped.Text(object, "spec", "clusterIP")
	}
	return ""
}

func (r *Request) outsideAction() string {
	switch {
	case r.Webhook != "":
		return "webhook " + r.Webhook + " " + r.Op
	case r.Fake == "":
		return r.Asked()
	}
	return r.Fake + " " + cmp.Or(r.Op, r.Asked())
}

// SortOfCall is equal for calls that one rule of a fake would answer, whichever object and run they are for.
func (r *Request) SortOfCall() string {
	return fmt.Sprint(r.Fake, r.Protocol, r.Port, r.Method, path.Base(r.Path), r.Command[:min(len(r.Command), 2)])
}
