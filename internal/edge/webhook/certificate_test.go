package webhook

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
)

func TestOnlyACertificateForTheHostWithItsKeyAndCAWillDo(t *testing.T) {
	dir := t.TempDir()
	theirs, _ := certs.Loopback()
	other, _ := certs.Loopback()
	for _, host := range []string{"hooks.system.svc", "metrics.system.svc", "keyless.system.svc"} {
		issued, _ := theirs.Issue(host)
		key, _ := keyutil.MarshalPrivateKeyToPEM(issued.PrivateKey)
		if host == "keyless.system.svc" {
			key = nil
		}
		for name, text := range map[string][]byte{".crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issued.Certificate[0]}), ".key": key} {
			if err := os.WriteFile(filepath.Join(dir, host+name), text, 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	if got := pairsFor("keyless.system.svc", smallFiles(dir)); len(got) != 0 {
		t.Errorf("found %d pairs with no key", len(got))
	}
	pairs := pairsFor("hooks.system.svc", smallFiles(dir))
	right, _ := certutil.ParseCertsPEM(theirs.CertPEM)
	wrong, _ := certutil.ParseCertsPEM(other.CertPEM)
	if len(pairs) != 1 || !signedByAny(pairs[0], append(wrong, right...)) || signedByAny(pairs[0], wrong) {
		t.Errorf("got %d pairs, or the wrong CA", len(pairs))
	}
}
