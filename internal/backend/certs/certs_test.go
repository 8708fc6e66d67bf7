package certs

import (
	"crypto/x509"
	"testing"
	"time"
)

func TestACertificateHoldsForItsHostsYearsLater(t *testing.T) {
	pair, err := Loopback()
	if err != nil {
		t.Fatal(err)
	}
	issued, err := pair.Issue("db.example", "198.51.100.2", "")
	if err != nil {
		t.Fatal(err)
	}
	leaf, _ := x509.ParseCertificate(issued.Certificate[0])
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pair.CertPEM)
	for host, want := range map[string]bool{"db.example": true, "198.51.100.2": true, "127.0.0.1": true, "other.example": false} {
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: time.Now().AddDate(20, 0, 0)}); (err == nil) != want {
			t.Errorf("%s: got %v", host, err)
		}
	}
}
