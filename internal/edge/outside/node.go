package outside

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	utilexec "k8s.io/utils/exec"

	"github.com/unsettle-k8s/unsettle/internal/backend/egress"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
)

// streamIdleLimit is the kubelet's.
const streamIdleLimit = 4 * time.Hour

// A nodeAPI is the part of a kubelet's API that rules can answer: /exec and /containerLogs, with NAMESPACE/POD/CONTAINER.
type nodeAPI struct{ *Services }

func (n nodeAPI) serve(c *caller, w http.ResponseWriter, req *http.Request) {
	parts := strings.Split(req.URL.Path, "/")
	if len(parts) != 5 || (parts[1] != "exec" && parts[1] != "containerLogs") {
		http.Error(w, egress.ErrBlocked.Error(), http.StatusInternalServerError)
		return
	}
	r := history.Request{Actor: history.Controller, Namespace: parts[2], Name: parts[3], Pod: parts[2] + "/" + parts[3], Container: parts[4]}
	pod, status := n.container(r)
	switch {
	case pod == nil:
		http.Error(w, fmt.Sprintf("pod %q does not exist", r.Name), http.StatusNotFound)
	case n.isLost(pod):
		http.Error(w, fmt.Sprintf("no route to the node %s", pod.Spec.NodeName), http.StatusInternalServerError)
	case parts[1] == "exec" && status.State.Running == nil:
		http.Error(w, fmt.Sprintf("container not found (%q)", r.Container), http.StatusInternalServerError)
	case parts[1] == "exec":
		r.Protocol, r.Method, r.Command = history.Exec, http.MethodPost, req.URL.Query()[corev1.ExecCommandParam]
		execution{n, c, pod, r}.serve(w, req)
	case status.State.Running == nil && status.State.Terminated == nil && status.LastTerminationState.Terminated == nil:
		http.Error(w, fmt.Sprintf("container %q in pod %q is waiting to start", r.Container, r.Name), http.StatusBadRequest)
	default:
		r.Protocol, r.Method = history.Logs, http.MethodGet
		n.serveLog(w, req, pod, r)
	}
}

// container returns nil if the pod is gone.
func (n nodeAPI) container(r history.Request) (*corev1.Pod, corev1.ContainerStatus) {
	for _, pod := range n.Cluster.Pods(n.open, r.Namespace) {
		if pod.Name != r.Name {
			continue
		}
		for _, status := range podinfo.Statuses(&pod) {
			if status.Name == r.Container {
				return &pod, status
			}
		}
		return &pod, corev1.ContainerStatus{}
	}
	return nil, corev1.ContainerStatus{}
}

// An execution is one exec, over SPDY or WebSocket.
type execution struct {
	node   nodeAPI
	caller *caller
	pod    *corev1.Pod
	call   history.Request
}

func (e execution) serve(w http.ResponseWriter, req *http.Request) {
	options, err := remotecommand.NewOptions(req)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	remotecommand.ServeExec(w, req, e, e.pod.Name, string(e.pod.UID), e.call.Container, e.call.Command, options,
		streamIdleLimit, remotecommand.DefaultStreamCreationTimeout, remotecommand.SupportedStreamingProtocols)
}

// ExecInContainer implements remotecommand.Executor.
func (e execution) ExecInContainer(_ context.Context, _, _, _ string, _ []string, in io.Reader, stdout, stderr io.WriteCloser,
	tty bool, _ <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	input := sync.OnceValue(func() string {
		if in == nil {
			return ""
		}
		text, _ := io.ReadAll(io.LimitReader(in, fault.MaxBodyBytes)) // what came is the input
		_, _ = io.Copy(io.Discard, in)
		return string(text)
	})
	go input() // input that nobody reads would hold up the other streams
	output, err := e.node.ask(e.caller.there, e.pod, e.call, input)
	if err != nil {
		return err
	}
	if output == nil {
		// A stream that merely ends passes for a success with some clients.
		return errors.New("unsettle: the connection to the container was lost")
	}
	if tty {
		output.Stdout, output.Stderr = output.Stdout+output.Stderr, ""
	}
	writeTo(stdout, output.Stdout)
	writeTo(stderr, output.Stderr)
	if output.Exit != 0 {
		return utilexec.CodeExitError{Err: fmt.Errorf("exit code %d", output.Exit), Code: output.Exit}
	}
	return nil
}

// writeTo takes a stream that the caller may not have asked for.
func writeTo(stream io.Writer, text string) {
	if stream != nil && text != "" {
		_, _ = io.WriteString(stream, text) // the caller may have hung up
	}
}

func (n nodeAPI) serveLog(w http.ResponseWriter, req *http.Request, pod *corev1.Pod, r history.Request) {
	seen := n.Log.Len()
	output, err := n.ask(req.Context(), pod, r, nil)
	if struck, ok := errors.AsType[failure](err); ok {
		struck.Write(w)
		return
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError) // the one code whose text the API server passes on
		return
	} else if output == nil {
		panic(http.ErrAbortHandler)
	}
	lines := slices.Collect(strings.Lines(output.Stdout + output.Stderr))
	if tail, err := strconv.Atoi(req.FormValue("tailLines")); err == nil {
		lines = lines[max(0, len(lines)-tail):]
	}
	w.Header().Set("Content-Type", "text/plain")
	writeTo(w, strings.Join(lines, ""))
	if req.FormValue("follow") == "true" && http.NewResponseController(w).Flush() == nil {
		n.awaitEnd(req.Context(), r, seen)
	}
}

// awaitEnd returns when the container does not run. seen is the length of the history when it last did.
func (n nodeAPI) awaitEnd(ctx context.Context, r history.Request, seen int) {
	for changed := true; ctx.Err() == nil; {
		if changed {
			if _, status := n.container(r); status.State.Running == nil {
				return
			}
		}
		entries, grew := n.Log.Since(seen)
		seen += len(entries)
		if changed = slices.ContainsFunc(entries, func(e history.Entry) bool { return e.Revision != nil && e.Revision.Object.GetName() == r.Name }); !changed {
			select {
			case <-grew:
			case <-ctx.Done():
			}
		}
	}
}
