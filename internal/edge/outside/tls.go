package outside

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

const distrusted refusal = "the caller did not trust the fake's certificate"

// acceptTLS takes what is within for HTTP. Where no fake is, it is so only if the caller said so.
func (all *Services) acceptTLS(c *caller) {
	conn := tls.Server(c, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			defer all.keepWaiting()()
			if own := all.ownCertificate(c.to, cmp.Or(hello.ServerName, c.to.host)); own != nil {
				return own, nil
			}
			return all.CA.Issue(hello.ServerName, c.to.host)
		},
	})
	err := conn.HandshakeContext(all.open)
	if c.service == missing && (err != nil || conn.ConnectionState().NegotiatedProtocol == "") {
		all.turnAway(c, history.SpokeTLS)
		return
	}
	if err == nil {
		all.callers.add(conn)
		return
	}
	// An alert is "remote". OpenSSL sends its own unencrypted, which is a "local" error.
	if failure, ok := errors.AsType[*net.OpError](err); ok && (failure.Op == "remote error" || failure.Op == "local error") && c.service != nil {
		all.refuse(c.call(history.TLS), 0, distrusted)
	}
	c.Close()
}

// ownCertificate finds the one that a pod would present, as operators issue it and trust no other.
func (all *Services) ownCertificate(t target, host string) *tls.Certificate {
	if t.namespace() == "" {
		return nil
	}
	for _, secret := range all.Cluster.Secrets(all.open, t.namespace()) {
		pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
		if err == nil && pair.Leaf.VerifyHostname(host) == nil {
			return &pair
		}
	}
	return nil
}
