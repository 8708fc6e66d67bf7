package controller

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

// Inherit gives the program what its Deployment would, as the pod of that name, and then
// its own args. Whatever the program has already outranks the Deployment.
func (p *Program) Inherit(manager project.Manager, pod string, args []string) error {
	swaps := []string{project.PodName, pod}
	// The longer of two nested paths must be swapped first.
	mounts := slices.SortedFunc(slices.Values(manager.Mounts), func(a, b project.Mount) int { return len(b.Path) - len(a.Path) })
	for i, mount := range mounts {
		if len(mount.Files)+len(mount.Certs) == 0 && p.needs(mount.Path) {
			continue // a scratch volume at /tmp, say
		}
		source := filepath.Join(p.Home, "volumes", strconv.Itoa(i))
		if err := writeVolume(source, mount, pod); err != nil {
			return err
		}
		for _, projection := range mount.Secrets {
			p.secrets = append(p.secrets, secretVolume{source, projection})
		}
		if p.Sandbox != nil {
			p.Sandbox.Mounts = append(p.Sandbox.Mounts, process.Mount{Source: source, Target: mount.Path})
		} else {
			swaps = append(swaps, "\x00"+mount.Path, source)
		}
	}
	replacer := strings.NewReplacer(append(swaps, "\x00", "")...)
	swap := func(text string) string { return replacer.Replace(pathStart.ReplaceAllString(text, "$1\x00/")) }

	own := slices.Concat(p.Command[1:], args)
	words := subcommandLength(args, manager.Args)
	command, args := slices.Concat(p.Command, args[:words]), args[words:]
	for _, arg := range notGiven(manager.Args, own) {
		if p.Sandbox == nil && leaderElection.MatchString(arg) {
			arg = leaderElection.ReplaceAllString(arg, "$1=false") // it would look for its namespace in a pod's files
		}
		command = append(command, swap(arg))
	}
	env := map[string]string{}
	for name, value := range manager.Env {
		env[name] = swap(value)
	}
	maps.Copy(env, p.Env)
	p.Command, p.Env = append(command, args...), env
	return nil
}

var (
	pathStart      = regexp.MustCompile(`(^|[=,:])/`)
	plainWord      = regexp.MustCompile(`^[a-z][a-z-]*$`)
	leaderElection = regexp.MustCompile(`^(--?(?:leader-elect|enable-leader-election))(=true)?$`)
)

// subcommandLength counts the plain words at the start of args. They must go before the inherited flags, unless another subcommand is inherited.
func subcommandLength(args, inherited []string) (n int) {
	for n < len(args) && plainWord.MatchString(args[n]) {
		n++
	}
	if len(inherited) > 0 && plainWord.MatchString(inherited[0]) && !slices.Contains(args[:n], inherited[0]) {
		return 0
	}
	return n
}

// Elects reports whether a Deployment turns leader election on, which Inherit undoes outside a sandbox.
func Elects(manager project.Manager) bool {
	return slices.ContainsFunc(manager.Args, leaderElection.MatchString)
}

// needs reports whether a mount at a path would hide the program's own files.
func (p *Program) needs(path string) bool {
	return slices.ContainsFunc([]string{p.Home, p.Dir, p.Command[0]}, func(own string) bool {
		return strings.HasPrefix(own+"/", strings.TrimSuffix(path, "/")+"/")
	})
}

var scripts = []string{".py", ".js", ".rb", ".jar"}

// notGiven drops the flags that own sets too, and a script or subcommand that it names.
func notGiven(inherited, own []string) (kept []string) {
	name := func(arg string) string {
		if flag, _, _ := strings.Cut(arg, "="); strings.HasPrefix(arg, "-") {
			return "-" + strings.TrimLeft(flag, "-")
		}
		return filepath.Base(arg)
	}
	given := func(arg string) bool {
		return slices.ContainsFunc(own, func(o string) bool { return name(o) == name(arg) })
	}
	var flag string // the last one, while it may take a value
	for _, arg := range inherited {
		switch {
		case strings.HasPrefix(arg, "-") && !strings.Contains(arg, "="):
			flag = arg
		case strings.HasPrefix(arg, "-") || flag == "":
			flag = ""
		default:
			// What follows a switch may be the script.
			if isScript := slices.Contains(scripts, filepath.Ext(arg)) && given(arg); !given(flag) && !isScript {
				kept = append(kept, arg)
			}
			flag = ""
			continue
		}
		if !given(arg) {
			kept = append(kept, arg)
		}
	}
	return kept
}

func writeVolume(dir string, mount project.Mount, pod string) error {
	files := map[string][]byte{}
	for name, content := range mount.Files {
		files[name] = bytes.ReplaceAll(content, []byte(project.PodName), []byte(pod))
	}
	if len(mount.Certs) > 0 {
		issued, err := certFiles()
		if err != nil {
			return err
		}
		for key, name := range mount.Certs {
			files[name] = issued[key]
		}
	}
	if len(files) == 0 {
		return os.MkdirAll(dir, 0o700)
	}
	return writeFiles(dir, files)
}

// WriteCerts puts a new tls.crt, tls.key and ca.crt for loopback in a folder.
func WriteCerts(dir string) error {
	files, err := certFiles()
	if err != nil {
		return err
	}
	return writeFiles(dir, files)
}

func certFiles() (map[string][]byte, error) {
	pair, err := certs.Loopback()
	return map[string][]byte{"tls.key": pair.KeyPEM, "tls.crt": pair.CertPEM, "ca.crt": pair.CertPEM}, err
}

func writeFiles(dir string, files map[string][]byte) (err error) {
	for name, content := range files {
		path := filepath.Join(dir, filepath.Clean("/"+name))
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600))
	}
	return err
}
