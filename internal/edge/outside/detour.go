package outside

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// intoPod fits the paths for which an API server calls a node or a pod.
var intoPod = regexp.MustCompile(`^/api/v1/namespaces/([^/]+)/(pods|services)/([^/]+)/(exec|log|proxy)(/.*)?$`)

// Detour answers such a request as an API server that called the fakes would, where a real one would call a stand-in.
// It returns no response for any other.
func (all *Services) Detour(req *http.Request) (*http.Response, error) {
	parts := intoPod.FindStringSubmatch(req.URL.Path)
	if parts == nil {
		return nil, nil
	}
	namespace, resource, name, action, rest := parts[1], parts[2], parts[3], parts[4], parts[5]
	out := req.Clone(req.Context())
	out.URL = &url.URL{Scheme: "http", Host: "node", RawQuery: req.URL.RawQuery}
	serve := func(conn net.Conn) { all.accept(conn, target{}, nil) }
	if action == "proxy" {
		_, host, port, _ := utilnet.SplitSchemeNamePort(name)
		to := all.proxiedTo(namespace, resource, host, port)
		var err error
		if serve, err = all.reach(to); err != nil {
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(err.Error())), Request: req}, nil
		}
		out.URL.Host, out.URL.Path = net.JoinHostPort(to.host, strconv.Itoa(to.port)), cmp.Or(rest, "/")
	} else if pod := all.podNamed(namespace, name); pod != nil {
		out.URL.Path, out.URL.RawQuery = atNode(pod, action, req.URL.Query())
	} else {
		return nil, nil // for the API server to refuse
	}
	out.Host = out.URL.Host
	return (&http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		theirs, ours := net.Pipe()
		go serve(ours)
		return theirs, nil
	}}).RoundTrip(out)
}

func (all *Services) podNamed(namespace, name string) *corev1.Pod {
	pods := all.Cluster.Pods(all.open, namespace)
	if i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Name == name }); i >= 0 {
		return &pods[i]
	}
	return nil
}

// proxiedTo finds a pod or a Service. Its port may be a name, or "" for the first.
func (all *Services) proxiedTo(namespace, resource, name, port string) target {
	number, _ := strconv.Atoi(port)
	if resource == "pods" {
		pod := cmp.Or(all.podNamed(namespace, name), &corev1.Pod{})
		for _, c := range pod.Spec.Containers {
			if number == 0 && len(c.Ports) > 0 {
				number = int(c.Ports[0].ContainerPort)
			}
		}
		return all.locate(cmp.Or(pod.Status.PodIP, name), cmp.Or(number, 80))
	}
	host := name + "." + namespace
	for _, p := range cmp.Or(all.locate(host, 0).service, &corev1.Service{}).Spec.Ports {
		if number == 0 && (port == "" || port == p.Name) {
			number = int(p.Port)
		}
	}
	return all.locate(host, number)
}

// atNode is how a kubelet is asked for an exec or a log.
func atNode(pod *corev1.Pod, action string, query url.Values) (path, rawQuery string) {
	container := pod.Namespace + "/" + pod.Name + "/" + cmp.Or(query.Get("container"), firstContainer(pod).Name)
	if action == "log" {
		return "/containerLogs/" + container, query.Encode()
	}
	asked := url.Values{corev1.ExecCommandParam: query["command"]}
	for from, to := range map[string]string{"stdin": corev1.ExecStdinParam, "stdout": corev1.ExecStdoutParam, "stderr": corev1.ExecStderrParam, "tty": corev1.ExecTTYParam} {
		if on, _ := strconv.ParseBool(query.Get(from)); on {
			asked.Set(to, "1")
		}
	}
	return "/exec/" + container, asked.Encode()
}
