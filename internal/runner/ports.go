package runner

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// loopbackAddress has the scheme, if there is one, and the port.
var loopbackAddress = regexp.MustCompile(`(://(?:[^/@\s]*@)?)?(?:127\.0\.0\.1|localhost):(\d+)`)

// openPorts lets an isolated controller use loopback as its config says it does. It serves
// the ${PORT_name} on which the controller listens, and returns the ports that it may call.
func (l launcher) openPorts(spec scenario.Controller) (out []int, err error) {
	words := wordsOf(spec)
	var own []int
	for _, port := range l.vars.ports {
		number := strconv.Itoa(port)
		shared := slices.ContainsFunc(l.scenario.Config.Controllers, func(other scenario.Controller) bool {
			return other.Name != spec.Name && strings.Contains(wordsOf(other), number)
		})
		if !strings.Contains(words, number) || (shared && !strings.Contains(loopbackURL.ReplaceAllString(words, ""), number)) {
			continue
		}
		own = append(own, port)
		err = errors.Join(err, l.forward(port, spec.Name))
	}
	for _, m := range loopbackAddress.FindAllStringSubmatch(words, -1) {
		// With no scheme it may be an address to listen on, unless something here does already.
		if port, _ := strconv.Atoi(m[2]); port > 0 && !slices.Contains(own, port) && (m[1] != "" || listening(m[2])) {
			out = append(out, port)
		}
	}
	for _, fake := range l.scenario.Fakes {
		listener, listenErr := l.vars.listener(fake.Name)
		if listenErr != nil {
			return nil, listenErr
		}
		out = append(out, listener.Addr().(*net.TCPAddr).Port)
	}
	slices.Sort(out)
	return slices.Compact(out), err
}

var loopbackURL = regexp.MustCompile(`://(127\.0\.0\.1|localhost):\d+`)

func wordsOf(spec scenario.Controller) string {
	return strings.Join(slices.Concat(spec.Command, spec.Args, slices.Collect(maps.Values(spec.Env))), " ")
}

func listening(port string) bool {
	probe, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err == nil {
		probe.Close()
	}
	return errors.Is(err, syscall.EADDRINUSE)
}

// forward leads a port of this machine to the same port of an isolated controller.
func (l launcher) forward(port int, name string) error {
	key := "port " + strconv.Itoa(port)
	if l.vars.listeners[key] != nil {
		return nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		return err
	}
	l.vars.listeners[key] = listener
	go func() {
		for {
			outer, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer outer.Close()
				if inner, err := l.dial(context.Background(), name, port); err == nil {
					go func() {
						defer inner.Close()
						_, _ = io.Copy(inner, outer) // either side may hang up
					}()
					_, _ = io.Copy(outer, inner)
				}
			}()
		}
	}()
	return nil
}
