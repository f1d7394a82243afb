package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// TLSFiles is the TLS part of the command line.
type TLSFiles struct {
	CACert, CACertDir, Cert, Key, SNI string
	Insecure                          bool
}

// Load reads the files.
func (f TLSFiles) Load() (*tls.Config, error) {
	config := &tls.Config{ServerName: f.SNI, InsecureSkipVerify: f.Insecure, MinVersion: tls.VersionTLS12}
	if f.Cert != "" || f.Key != "" {
		if f.Cert == "" {
			return nil, errors.New("--key needs --cert")
		}
		pair, err := tls.LoadX509KeyPair(f.Cert, cmp.Or(f.Key, f.Cert))
		if err != nil {
			return nil, fmt.Errorf("--cert and --key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if f.CACert != "" || f.CACertDir != "" {
		config.RootCAs = x509.NewCertPool()
	}
	if f.CACert != "" {
		pem, err := os.ReadFile(f.CACert)
		if err != nil {
			return nil, fmt.Errorf("--cacert: %w", err)
		}
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--cacert: %s holds no PEM certificate", f.CACert)
		}
	}
	if f.CACertDir != "" {
		return config, addCertDir(config.RootCAs, f.CACertDir)
	}
	return config, nil
}

func addCertDir(roots *x509.CertPool, dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("--cacertdir: %w", err)
	}
	found := false
	for _, entry := range entries {
		pem, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		found = (err == nil && roots.AppendCertsFromPEM(pem)) || found
	}
	if !found {
		return fmt.Errorf("--cacertdir: %s holds no PEM certificate", dir)
	}
	return nil
}

// secure starts TLS. Members are listed by IP while certificates tend to carry names, so one may
// be valid for the dialled host, the member's announced name, --sni, or a host the operator typed.
func (c *Conn) secure(ctx context.Context, socket net.Conn) (net.Conn, error) {
	config := c.pool.TLS.Clone()
	names := append([]string{config.ServerName, c.hostname, c.addr.Host, c.pool.Map.Dialled(c.addr).Host}, c.pool.SeedHosts...)
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	config.ServerName = names[0]
	if !config.InsecureSkipVerify {
		config.InsecureSkipVerify = true // the standard check knows only one name; VerifyConnection replaces it
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verify(state.PeerCertificates, config.RootCAs, names)
		}
	}
	secured := tls.Client(socket, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = socket.Close() // the handshake's error says more
		return nil, err
	}
	return secured, nil
}

func verify(chain []*x509.Certificate, roots *x509.CertPool, names []string) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), DNSName: names[0]}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return chain[0].VerifyHostname(name) == nil }); i >= 0 {
		options.DNSName = names[i]
	}
	// Redis's own script makes certificates with only a common name. No public authority does.
	if leaf := chain[0]; roots != nil && len(leaf.DNSNames)+len(leaf.IPAddresses)+len(leaf.URIs)+len(leaf.EmailAddresses) == 0 {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, leaf.Subject.CommonName) }) {
			err := fmt.Errorf("the certificate is for %.80q, not %s", leaf.Subject.CommonName, names[0])
			return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
		}
		options.DNSName = ""
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
