package report

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/redact"
)

// CopyLogs copies a folder of logs, without their secrets, to a new one in a run's folder, and returns
// that. It leaves out what is not text, such as a compressed log, in which it could not see them.
func CopyLogs(from, runDir string, secrets *redact.Secrets) (string, error) {
	to := freePath(filepath.Join(runDir, filepath.Base(from)), "", func(path string) bool {
		_, err := os.Lstat(path)
		return err != nil
	})
	logs := os.DirFS(from)
	return to, fs.WalkDir(logs, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := logs.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		log := bufio.NewReader(file)
		start, _ := log.Peek(log.Size()) // it may be shorter
		if bytes.IndexByte(start, 0) >= 0 {
			return nil
		}
		return replaceFile(filepath.Join(to, secrets.Text(name)), func(w io.Writer) error { return copyLines(w, log, secrets.Log()) })
	})
}

func copyLines(w io.Writer, log *bufio.Reader, hide func(string) string) error {
	for {
		line, unread := log.ReadString('\n')
		text := strings.TrimRight(line, "\r\n")
		if _, err := io.WriteString(w, hide(text)+line[len(text):]); err != nil || errors.Is(unread, io.EOF) {
			return err
		}
		if unread != nil {
			return unread
		}
	}
}
