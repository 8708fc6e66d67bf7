package cluster

import (
	"fmt"
	"net/url"
	"os"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/wal"
)

// etcd is linked in because packaged builds are often too old for watch-list. It
// still gets a process of its own, by running this program again with etcdMarker
// set: etcd exits or panics on a bad disk, and must not take the harness along.
const (
	etcdMarker = "UNSETTLE_RUN_ETCD"
	etcdReady  = "unsettle: etcd is ready"
	// A socket in the control plane's private folder keeps other users out. The
	// name is relative, as socket paths are limited to about 100 bytes.
	etcdSocket = "etcd:0"
)

func init() {
	if os.Getenv(etcdMarker) != "" {
		fmt.Fprintln(os.Stderr, serveEtcd())
		os.Exit(1)
	}
}

func serveEtcd() error {
	wal.SegmentSizeBytes = 4 << 20 // two segments are allocated up front
	config := embed.NewConfig()
	config.Dir = "etcd-data"
	config.LogLevel = "error"
	config.UnsafeNoFsync = true
	config.EnableGRPCGateway = false
	config.TickMs, config.ElectionMs = 50, 250
	config.ListenClientUrls = []url.URL{{Scheme: "unix", Host: etcdSocket}}
	config.AdvertiseClientUrls = config.ListenClientUrls
	config.ListenPeerUrls = []url.URL{{Scheme: "unix", Host: "etcd-peer:0"}}
	config.AdvertisePeerUrls = config.ListenPeerUrls
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	<-etcd.Server.ReadyNotify()
	fmt.Println(etcdReady)
	return <-etcd.Err()
}
