package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// largestPEM keeps a controller's other files from being read.
const largestPEM = 64 << 10

// certificateFor returns a certificate that the webhooks at a Service trust, or nil. If the CA is the
// controller's, that is one which the controller has put in a Secret or in its files.
func (g *Gateway) certificateFor(ctx context.Context, service *corev1.Service, bundles [][]byte, run *run) *tls.Certificate {
	host := hostOf(service)
	foreign := lists.Drop(bundles, func(bundle []byte) bool { return bytes.Contains(bundle, bytes.TrimSpace(g.pair.CertPEM)) })
	cas, _ := certutil.ParseCertsPEM(bytes.Join(foreign, []byte("\n"))) // with no CA, the API server trusts nobody
	if len(cas) == 0 {
		own, _ := g.pair.Issue(host) // nil leaves it to the controller
		return own
	}
	var texts [][]byte
	if secrets, err := g.core.Secrets(service.Namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for _, secret := range secrets.Items {
			for _, value := range secret.Data {
				texts = append(texts, value)
			}
		}
	}
	if run != nil {
		texts = append(texts, smallFiles(run.Files)...)
	}
	found := pairsFor(host, texts)
	// The last one outlives its Secret, for the calls that sweeping a run away makes.
	if last := g.behind(host); last != nil {
		found = append(found, last.certificate)
	}
	found = slices.DeleteFunc(found, func(c *tls.Certificate) bool { return !signedByAny(c, cas) })
	if len(found) == 0 {
		return nil
	}
	return slices.MaxFunc(found, func(a, b *tls.Certificate) int { return a.Leaf.NotAfter.Compare(b.Leaf.NotAfter) })
}

func smallFiles(dir string) (texts [][]byte) {
	// What cannot be read holds nothing of use.
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= largestPEM {
			text, _ := os.ReadFile(path)
			texts = append(texts, text)
		}
		return nil
	})
	return texts
}

// pairsFor finds the certificates for a host among some texts, and their keys.
func pairsFor(host string, texts [][]byte) (pairs []*tls.Certificate) {
	for _, text := range texts {
		if chain, err := certutil.ParseCertsPEM(text); err != nil || chain[0].VerifyHostname(host) != nil {
			continue
		}
		for _, key := range texts {
			if pair, err := tls.X509KeyPair(text, key); err == nil {
				pairs = append(pairs, &pair)
			}
		}
	}
	return pairs
}

// signedByAny leaves the dates to the API server, whose clock may have been moved.
func signedByAny(c *tls.Certificate, cas []*x509.Certificate) bool {
	return slices.ContainsFunc(c.Certificate, func(der []byte) bool {
		link, err := x509.ParseCertificate(der)
		return err == nil && slices.ContainsFunc(cas, func(ca *x509.Certificate) bool { return link.Equal(ca) || link.CheckSignatureFrom(ca) == nil })
	})
}
