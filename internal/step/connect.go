package step

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

const (
	// Nothing announces that a program has begun to listen.
	connectEvery = 250 * time.Millisecond
	requestLimit = 5 * time.Second
)

// connect waits until a Service answers, and fails as an assertion does. real reaches a cluster whose pods run, or is nil.
func connect(ctx context.Context, w *wait.Waiter, log *history.Log, real *rest.Config, c *scenario.Connect) error {
	if _, err := path.Match(c.Service, ""); err != nil {
		return c.Pos.Mistakef("%q is not a valid glob", c.Service)
	}
	var why error
	var limit wait.Limit
	began, answers := w.Now(), func() bool {
		why = tryConnect(ctx, log, real, c)
		return why == nil
	}
	if real != nil {
		_, limit = w.Poll(ctx, connectEvery, w.Deadline(began, c.Within), answers)
	} else {
		_, limit = w.Until(ctx, w.Deadline(began, c.Within), answers)
	}
	if why != nil {
		return missed(why.Error(), limit, began)
	}
	return nil
}

// tryConnect says why no Service that fits answers.
func tryConnect(ctx context.Context, log *history.Log, real *rest.Config, c *scenario.Connect) error {
	why := fmt.Errorf("there is no Service/%s", c.Service)
	for _, service := range listAs[corev1.Service](log, "Service.") {
		if fits, _ := path.Match(c.Service, service.Name); !fits || service.Namespace != cmp.Or(c.Namespace, log.Namespace()) {
			continue
		}
		port, err := servicePort(service, c.Port)
		if err == nil && real != nil {
			err = request(ctx, real, service, port, c.Path)
		} else if err == nil {
			err = served(service, port, listAs[corev1.Pod](log, "Pod."))
		}
		if err == nil {
			return nil
		}
		why = fmt.Errorf("Service/%s %w", service.Name, err) //nolint:staticcheck // a kind's name
	}
	return why
}

func servicePort(service *corev1.Service, wanted string) (corev1.ServicePort, error) {
	for _, port := range service.Spec.Ports {
		if wanted == "" || wanted == port.Name || wanted == strconv.Itoa(int(port.Port)) {
			return port, nil
		}
	}
	return corev1.ServicePort{}, errors.New(strings.TrimSpace("has no port " + wanted))
}

// served is the fake node's answer. It takes the ports that a pod declares, if any, for those that it listens on.
func served(service *corev1.Service, port corev1.ServicePort, pods []*corev1.Pod) error {
	why := errors.New("has no ready pod")
	for _, pod := range pods {
		if !podinfo.Ready(pod) || pod.DeletionTimestamp != nil || !podinfo.Selects(service, pod.Namespace, pod.Labels) {
			continue
		}
		var declared []corev1.ContainerPort
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			declared = append(declared, c.Ports...)
		}
		target := port.TargetPort
		if len(declared) == 0 && target.Type == intstr.Int || slices.ContainsFunc(declared, func(p corev1.ContainerPort) bool {
			return target == intstr.FromInt32(p.ContainerPort) || target == intstr.FromString(p.Name)
		}) {
			return nil
		}
		why = fmt.Errorf("leads to port %s, which Pod/%s does not declare", &target, pod.Name)
	}
	return why
}

// request goes through the API server's proxy. As with a probe, a redirect is a success.
func request(ctx context.Context, config *rest.Config, service *corev1.Service, port corev1.ServicePort, urlPath string) error {
	transport, err := rest.TransportFor(config)
	if err != nil {
		return err
	}
	proxy := fmt.Sprintf("%s/api/v1/namespaces/%s/services/%s:%d/proxy", strings.TrimSuffix(config.Host, "/"), service.Namespace, service.Name, port.Port)
	urlPath = "/" + strings.TrimPrefix(urlPath, "/")
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, proxy+urlPath, nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("does not answer GET %s: %w", urlPath, err)
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusBadRequest {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // whatever came will do
	var status metav1.Status
	_ = json.Unmarshal(body, &status) // only the API server's own refusals are one
	return fmt.Errorf("answers GET %s with %s", urlPath, strings.TrimSuffix(response.Status+": "+status.Message, ": "))
}

// listAs returns the run's present objects of a built-in kind.
func listAs[T any](log *history.Log, kindName string) (list []*T) {
	log.View(func(state *history.State) {
		kind, _ := state.Kinds.Find(kindName)
		for _, object := range state.List(kind) {
			if typed := new(T); runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed) == nil {
				list = append(list, typed)
			}
		}
	})
	return list
}
