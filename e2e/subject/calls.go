package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/types/known/wrapperspb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// call makes the call under each key of an order that is not "do", such as `a: get http://web/`, and writes
// the answer under "a.answer". It tries a failed one again, unless that ends in "?". The pod is always web.
func (s *subject) call(ctx context.Context, order *corev1.ConfigMap) error {
	var pod corev1.Pod
	if err := s.live.Get(ctx, client.ObjectKey{Namespace: order.Namespace, Name: "web"}, &pod); err != nil {
		return err
	}
	if err := s.live.Get(ctx, client.ObjectKeyFromObject(order), order); err != nil {
		return err
	}
	for key, text := range order.DeepCopy().Data {
		text, once := strings.CutSuffix(text, "?")
		how, what, _ := strings.Cut(strings.ReplaceAll(text, "POD_IP", pod.Status.PodIP), " ")
		if _, answered := order.Data[key+".answer"]; answered || callers[how] == nil || strings.HasSuffix(key, ".answer") {
			continue
		}
		answer, err := callers[how](ctx, &pod, what)
		if err != nil && once {
			answer, err = "failed: "+err.Error(), nil
		}
		if err != nil {
			return err
		}
		if err := s.set(ctx, order, key+".answer", answer); err != nil {
			return err
		}
	}
	return nil
}

var callers = map[string]func(ctx context.Context, pod *corev1.Pod, what string) (string, error){
	"spdy": func(ctx context.Context, pod *corev1.Pod, command string) (string, error) {
		return execute(ctx, pod, command, false)
	},
	"websocket": func(ctx context.Context, pod *corev1.Pod, command string) (string, error) {
		return execute(ctx, pod, command, true)
	},
	"log": func(ctx context.Context, pod *corev1.Pod, _ string) (string, error) {
		text, err := clientset().CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{TailLines: new(int64(1))}).DoRaw(ctx)
		return string(text), err
	},
	"proxy": func(ctx context.Context, pod *corev1.Pod, path string) (string, error) {
		text, err := clientset().CoreV1().RESTClient().Get().AbsPath("/api/v1/namespaces", pod.Namespace, path).DoRaw(ctx)
		return string(text), err
	},
	// This client ignores HTTP_PROXY, wherever it can do without.
	"get": func(_ context.Context, _ *corev1.Pod, url string) (string, error) {
		transport := &http.Transport{DisableKeepAlives: true}
		if os.Getenv("HTTPS_PROXY") != "" {
			transport.Proxy = http.ProxyFromEnvironment
		}
		response, err := (&http.Client{Transport: transport}).Get(url)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			return "", errors.New(response.Status)
		}
		return string(body), err
	},
	"grpc": func(ctx context.Context, _ *corev1.Pod, address string) (string, error) {
		conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{})))
		if err != nil {
			return "", err
		}
		defer conn.Close()
		var reply wrapperspb.StringValue
		err = conn.Invoke(ctx, "/demo.Ledger/Add", wrapperspb.String("coin"), &reply)
		return reply.Value, err
	},
	"count": func(_ context.Context, _ *corev1.Pod, address string) (string, error) {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return "", err
		}
		defer conn.Close()
		fmt.Fprintln(conn, "INCR")
		return bufio.NewReader(conn).ReadString('\n')
	},
}

func clientset() *kubernetes.Clientset { return kubernetes.NewForConfigOrDie(ctrl.GetConfigOrDie()) }

// execute takes "COMMAND < INPUT".
func execute(ctx context.Context, pod *corev1.Pod, line string, websocket bool) (string, error) {
	command, input, hasInput := strings.Cut(line, " < ")
	url := clientset().CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Command: strings.Fields(command), Stdin: hasInput, Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewSPDYExecutor(ctrl.GetConfigOrDie(), http.MethodPost, url)
	if websocket {
		executor, err = remotecommand.NewWebSocketExecutor(ctrl.GetConfigOrDie(), http.MethodGet, url.String())
	}
	if err != nil {
		return "", err
	}
	var stdout, stderr strings.Builder
	streams := remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr}
	if hasInput {
		streams.Stdin = strings.NewReader(input)
	}
	err = executor.StreamWithContext(ctx, streams)
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		return fmt.Sprintf("exit %d: %s", exit.Code, &stderr), nil
	}
	return stdout.String(), err
}
