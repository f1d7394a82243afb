package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certificates is the files of a throwaway authority, and of one certificate for loopback.
type Certificates struct {
	CA, Cert, Key string
	client        *tls.Config
}

// NewCertificates makes a certificate for localhost and 127.0.0.1, with the given uses or else
// for both servers and clients.
func NewCertificates(t T, uses ...x509.ExtKeyUsage) *Certificates {
	t.Helper()
	return newCertificates(t, true, uses)
}

// NewCommonNameCertificates makes a certificate whose only name is the common name "node".
func NewCommonNameCertificates(t T) *Certificates {
	t.Helper()
	return newCertificates(t, false, nil)
}

func newCertificates(t T, namesHosts bool, uses []x509.ExtKeyUsage) *Certificates {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatalf("making certificates: %v", err)
		}
	}
	if len(uses) == 0 {
		uses = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	}
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(err)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "node"}, NotBefore: from, NotAfter: until, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: uses, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	if !namesHosts {
		leaf.DNSNames, leaf.IPAddresses = nil, nil
	}
	dir := t.TempDir()
	write := func(name, kind string, der []byte, err error) string {
		must(err)
		must(os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return filepath.Join(dir, name)
	}
	c := &Certificates{}
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	c.CA = write("ca.crt", "CERTIFICATE", der, err)
	ca, err = x509.ParseCertificate(der)
	must(err)
	der, err = x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey)
	c.Cert = write("node.crt", "CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(key)
	c.Key = write("node.key", "PRIVATE KEY", der, err)

	pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
	must(err)
	c.client = &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool(), ServerName: "localhost", MinVersion: tls.VersionTLS12}
	c.client.InsecureSkipVerify = !namesHosts // Go reads no common name
	c.client.RootCAs.AddCert(ca)
	return c
}
