package runner

import (
	"io"
	"os"
	"path/filepath"
)

// openLog returns where the named process's output goes, over all of its lives.
func (r *run) openLog(name string) (io.Writer, error) {
	if r.job.Dir == "" {
		return io.Discard, nil
	}
	if err := os.MkdirAll(r.job.Dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(r.job.Dir, name+".log"))
	if err == nil {
		r.onTearDown(func() { file.Close() })
	}
	return file, err
}
