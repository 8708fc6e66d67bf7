package runner

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/certs"
	"github.com/unsettle-k8s/unsettle/internal/process"
)

// runVars makes the ports, addresses and files that a run's files ask for.
type runVars struct {
	namespace string
	dir       string

	values    map[string]string
	listeners map[string]net.Listener
	err       error
}

func (v *runVars) get(name string) string {
	if value, ok := v.values[name]; ok {
		return value
	}
	value, err := v.make(name)
	if v.values == nil {
		v.values = map[string]string{}
	}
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
		return dir, writeCerts(dir)
	case isFake:
		listener, err := v.listener(fake)
		if err != nil {
			return "", err
		}
		return "http://" + listener.Addr().String(), nil
	}
	return process.FreePort()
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
	if v.listeners == nil {
		v.listeners = map[string]net.Listener{}
	}
	v.listeners[fake] = listener
	return listener, nil
}

func (v *runVars) release() {
	for _, listener := range v.listeners {
		listener.Close()
	}
	_ = os.RemoveAll(v.dir) // temporary in any case
}

func writeCerts(dir string) error {
	pair, err := certs.Loopback()
	if err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "tls.key"), pair.KeyPEM, 0o600),
		os.WriteFile(filepath.Join(dir, "tls.crt"), pair.CertPEM, 0o600),
		os.WriteFile(filepath.Join(dir, "ca.crt"), pair.CertPEM, 0o600),
	)
}
