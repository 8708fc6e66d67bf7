package cluster

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

// etcd is linked in because packaged builds are often too old for watch-list. It
// still gets a process of its own, by running this program again with etcdMarker
// set: etcd exits or panics on a bad disk, and must not take the harness along.
const (
	etcdMarker = "UNSETTLE_RUN_ETCD"
	// A socket in the control plane's private folder keeps other users out. The
	// name is relative, as socket paths are limited to about 100 bytes.
	etcdSocket = "etcd:0"
	peerSocket = "etcd-peer:0"
	// The API server's keepalive goes by the time of day, which each run puts back. It then cuts a sound connection, with the
	// writes under way, but not before that is 40 s old. So writes move to a new one sooner, and only watches are cut, which resume.
	longestConnection = 30 * time.Second
)

func init() {
	if os.Getenv(etcdMarker) != "" {
		fmt.Fprintln(os.Stderr, serveEtcd())
		os.Exit(1)
	}
}

// configureEtcd has envtest start binary or, if that is "", the etcd that is linked in.
func (c *Cluster) configureEtcd(etcd *envtest.Etcd, binary string) (err error) {
	env := []string{"ETCD_UNSAFE_NO_FSYNC=true"} // as a flag, it would stop an old etcd
	if binary == "" {
		env = []string{etcdMarker + "=1", "TMPDIR=" + c.dir}
		if binary, err = os.Executable(); err != nil {
			return err
		}
	}
	etcd.DataDir = filepath.Join(c.dir, "etcd-data")
	etcd.Configure().
		Set("listen-client-urls", "unix://"+etcdSocket).Set("advertise-client-urls", "unix://"+etcdSocket).
		Set("listen-peer-urls", "unix://"+peerSocket)
	if etcd.Path, err = c.standIn("etcd", env, binary); err != nil {
		return err
	}

	// envtest asks for etcd's health over TCP, where any user could reach it. So the harness answers,
	// as soon as the socket is there: the API server's connection waits in it until etcd is ready.
	listener, err := process.Listen()
	if err != nil {
		return err
	}
	health := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if Poll(r.Context(), func(context.Context) (bool, error) {
			_, err := os.Stat(filepath.Join(c.dir, etcdSocket))
			return err == nil, context.Cause(c.alive)
		}) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})}
	go func() { _ = health.Serve(listener) }() // ends with Close
	c.releases = append(c.releases, func() { _ = health.Close() })
	etcd.URL = &url.URL{Scheme: "http", Host: listener.Addr().String()}
	return nil
}

func serveEtcd() error {
	wal.SegmentSizeBytes = 4 << 20 // two segments are allocated up front
	config := embed.NewConfig()
	config.Dir = "etcd-data"
	config.LogLevel = "error"
	config.UnsafeNoFsync = true
	config.EnableGRPCGateway = false
	config.GRPCAdditionalServerOptions = []grpc.ServerOption{grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: longestConnection})}
	config.TickMs, config.ElectionMs = 50, 250
	config.ListenClientUrls = []url.URL{{Scheme: "unix", Host: etcdSocket}}
	config.AdvertiseClientUrls = config.ListenClientUrls
	config.ListenPeerUrls = []url.URL{{Scheme: "unix", Host: peerSocket}}
	config.AdvertisePeerUrls = config.ListenPeerUrls
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	return <-etcd.Err()
}
