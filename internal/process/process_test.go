package process

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

func TestGrandchildrenDie(t *testing.T) {
	for name, test := range map[string]struct {
		last string
		end  func(*Process)
		exit string
	}{
		"killed":              {"wait", (*Process).Kill, "signal: killed"},
		"killed while paused": {"wait", func(p *Process) { p.Pause(); p.Kill() }, "signal: killed"},
		"ended by itself":     {"exit 3", func(p *Process) { <-p.Done() }, "exit status 3"},
	} {
		t.Run(name, func(t *testing.T) {
			// The pipe ends only when every process that inherited it is dead.
			reader, writer, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer reader.Close()
			p, err := Start(Spec{Command: []string{"sh", "-c", "sleep 120 & echo; " + test.last}, Env: []string{"PATH=" + os.Getenv("PATH")}, Output: writer})
			writer.Close()
			if err != nil {
				t.Fatal(err)
			}
			defer p.Kill()
			if err := reader.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
				t.Fatal(err)
			}
			if _, err := reader.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			test.end(p)
			if _, err := io.ReadAll(reader); err != nil {
				t.Errorf("the grandchild lives on: %v", err)
			}
			if !p.Ended() || p.Working() || p.Exit() != test.exit {
				t.Errorf("ended %v, working %v, exit %q", p.Ended(), p.Working(), p.Exit())
			}
		})
	}
}

func TestNoEnvironmentIsInherited(t *testing.T) {
	var output strings.Builder
	p, err := Start(Spec{Command: []string{"env"}, Output: &output})
	if err != nil {
		t.Fatal(err)
	}
	if <-p.Done(); output.Len() > 0 {
		t.Errorf("inherited %d variables", strings.Count(output.String(), "\n"))
	}
}
