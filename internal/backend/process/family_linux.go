package process

import (
	"bytes"
	"iter"
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
	"k8s.io/utils/lru"
)

// executable works even after the file has been replaced or removed.
func executable() (string, error) { return "/proc/self/exe", nil }

// adopt makes the supervisor the parent of every orphan below it, so that neither
// setsid nor a double fork escapes. It returns how to start the program.
func adopt() *syscall.SysProcAttr {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, the group is still killed
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// descendants yields each process before it looks for that one's children.
func descendants(pid int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for queue := children(pid); len(queue) > 0; queue = append(queue[1:], children(queue[0])...) {
			if !yield(queue[0]) {
				return
			}
		}
	}
}

var kernelListsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/thread-self/children")
	return err == nil
})

func children(pid int) (found []int) {
	if !kernelListsChildren() {
		return searchChildren(pid)
	}
	newest := string(readProc("/proc/sys/kernel/ns_last_pid"))
	if since, known := childless.Get(pid); known && since == newest && newest != "" {
		return nil
	}
	for _, thread := range threads(pid) {
		for field := range bytes.FieldsSeq(readProc(thread + "/children")) {
			if child, err := strconv.Atoi(string(field)); err == nil {
				found = append(found, child)
			}
		}
	}
	if len(found) == 0 {
		childless.Add(pid, newest)
	}
	return found
}

// childless has the newest id on the machine when a process was seen to have no child. While that is still the newest, it has none.
var childless = lru.New(256)

func searchChildren(pid int) (found []int) {
	parent := []byte(strconv.Itoa(pid) + " ")
	for _, name := range names("/proc") {
		if other, err := strconv.Atoi(name); err == nil {
			if _, rest := state("/proc/" + name); bytes.HasPrefix(rest, parent) {
				found = append(found, other)
			}
		}
	}
	return found
}

func running(pid int) bool {
	for _, thread := range threads(pid) {
		if letter, _ := state(thread); letter == 'R' {
			return true
		}
	}
	return false
}

// state returns the state of a process or thread, and the fields that follow it.
func state(dir string) (letter byte, rest []byte) {
	stat := readProc(dir + "/stat")
	// The state follows the name, which is in brackets and may hold anything.
	if rest = stat[bytes.LastIndexByte(stat, ')')+1:]; len(rest) < len(" R ") {
		return 0, nil
	}
	return rest[1], rest[len(" R "):]
}

func threads(pid int) []string {
	dir := "/proc/" + strconv.Itoa(pid) + "/task/"
	found := names(dir)
	for i, name := range found {
		found[i] = dir + name
	}
	return found
}

// names and readProc return nothing for a process that has ended.
func names(dir string) []string {
	file, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer file.Close()
	found, _ := file.Readdirnames(0)
	return found
}

// readProc needs less than half the system calls of os.ReadFile.
func readProc(path string) (content []byte) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	var buffer [512]byte
	for {
		n, _ := unix.Read(fd, buffer[:])
		if content = append(content, buffer[:max(n, 0)]...); n < len(buffer) {
			return content
		}
	}
}
