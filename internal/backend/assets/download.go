package assets

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const officialReleases = "https://dl.k8s.io/release"

var downloads = &http.Client{Timeout: 15 * time.Minute}

func fromOfficialRelease(ctx context.Context, dir, version string, programs []string, progress io.Writer) error {
	base := os.Getenv("UNSETTLE_DOWNLOAD_URL")
	if base == "" && runtime.GOOS != "linux" {
		return errors.New("download: Kubernetes publishes its servers for Linux only")
	}
	base = strings.TrimSuffix(cmp.Or(base, officialReleases), "/")
	tag := "v" + version
	if strings.Count(version, ".") == 1 {
		var err error
		if tag, err = firstWord(ctx, base+"/stable-"+version+".txt"); err != nil {
			return fmt.Errorf("download: %w", err)
		}
	}
	for _, name := range programs {
		url := fmt.Sprintf("%s/%s/bin/%s/%s/%s", base, tag, runtime.GOOS, runtime.GOARCH, name)
		if err := download(ctx, url, filepath.Join(dir, name), progress); err != nil {
			return fmt.Errorf("download: %w", err)
		}
	}
	return nil
}

func download(ctx context.Context, url, path string, progress io.Writer) error {
	want, err := firstWord(ctx, url+".sha256")
	if err != nil {
		return err
	}
	response, err := get(ctx, url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	fmt.Fprintf(progress, "Downloading %s (first use only) ", url)
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, hash, &dots{out: progress}), response.Body)
	fmt.Fprintln(progress)
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("%s: %w", url, err)
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has the checksum %s, want %s", url, got, want)
	}
	return nil
}

func firstWord(ctx context.Context, url string) (string, error) {
	response, err := get(ctx, url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var word string
	if _, err := fmt.Fscan(io.LimitReader(response.Body, 1024), &word); err != nil {
		return "", fmt.Errorf("%s: %w", url, err)
	}
	return word, nil
}

func get(ctx context.Context, url string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := downloads.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return response, nil
}

// dots prints one dot for every 4 MiB written to it.
type dots struct {
	out   io.Writer
	bytes int
}

func (d *dots) Write(p []byte) (int, error) {
	const perDot = 4 << 20
	fmt.Fprint(d.out, strings.Repeat(".", (d.bytes+len(p))/perDot-d.bytes/perDot))
	d.bytes += len(p)
	return len(p), nil
}
