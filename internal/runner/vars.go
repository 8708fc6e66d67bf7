package runner

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// runVars makes the ports, addresses and files that a run's files ask for.
type runVars struct {
	namespace string
	dir       string
	fakes     []scenario.Fake

	values    map[string]string
	listeners map[string]net.Listener
	ports     []int
	releases  []func()
	err       error
}

func newRunVars(namespace, dir string) *runVars {
	return &runVars{namespace: namespace, dir: dir, values: map[string]string{}, listeners: map[string]net.Listener{}}
}

func (v *runVars) get(name string) string {
	if value, ok := v.values[name]; ok {
		return value
	}
	value, err := v.make(name)
	v.values[name], v.err = value, errors.Join(v.err, err)
	return value
}

func (v *runVars) make(name string) (string, error) {
	switch fake, isFake := strings.CutPrefix(name, "FAKE_"); {
	case name == "NAMESPACE":
		return v.namespace, nil
	case name == "KUBECONFIG":
		return filepath.Join(v.dir, "own-kubeconfig"), nil // each controller gets its own in this one's place
	case name == "CERT_DIR":
		dir := filepath.Join(v.dir, "certs")
		return dir, controller.WriteCerts(dir)
	case isFake:
		wantsPort := !slices.ContainsFunc(v.fakes, func(f scenario.Fake) bool { return f.Name == fake }) && strings.HasSuffix(fake, scenario.PortSuffix)
		if wantsPort {
			fake = strings.TrimSuffix(fake, scenario.PortSuffix)
		}
		listener, err := v.listener(fake)
		if err != nil {
			return "", err
		}
		if wantsPort {
			return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), nil
		}
		return "http://" + listener.Addr().String(), nil
	}
	port, release, err := process.ReservePort()
	if err == nil {
		v.ports, v.releases = append(v.ports, port), append(v.releases, release)
	}
	return strconv.Itoa(port), err
}

// listener returns the one listener of a fake.
func (v *runVars) listener(fake string) (net.Listener, error) {
	if v.listeners[fake] != nil {
		return v.listeners[fake], nil
	}
	listener, err := process.Listen()
	if err != nil {
		return nil, err
	}
	v.listeners[fake] = listener
	return listener, nil
}

func (v *runVars) release() {
	for _, listener := range v.listeners {
		listener.Close()
	}
	for _, release := range v.releases {
		release()
	}
	_ = os.RemoveAll(v.dir) // temporary in any case
}
