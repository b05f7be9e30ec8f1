package lab

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// identity is the lab's secrets, made afresh for each run.
type identity struct {
	serving    tls.Certificate
	adminToken string
}

func (l *Lab) makeIdentity(context.Context) error {
	ips, names := []net.IP{net.IPv4(127, 0, 0, 1)}, []string{"kubernetes.default.svc"}
	for _, san := range l.options.SANs {
		if ip := net.ParseIP(san); ip != nil {
			ips = append(ips, ip)
		} else {
			names = append(names, san)
		}
	}
	chain, key, err := cert.GenerateSelfSignedCertKey("localhost", ips, names)
	if err != nil {
		return err
	}
	serving, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return err
	}
	signing, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	l.CA, l.identity = chain, &identity{serving: serving, adminToken: rand.Text()}
	tokens := append([]string{l.identity.adminToken + ",admin,admin,system:masters"}, l.options.Tokens...)
	return errors.Join(
		os.WriteFile(l.path("serving.crt"), chain, 0o600),
		os.WriteFile(l.path("serving.key"), key, 0o600),
		os.WriteFile(l.path("signing.key"), signing, 0o600),
		os.WriteFile(l.path("tokens.csv"), []byte(strings.Join(tokens, "\n")+"\n"), 0o600),
	)
}

func (l *Lab) path(name string) string { return filepath.Join(l.Dir, name) }

// ServeTLS serves on loopback, with a certificate that [Lab.CA] vouches for: as an
// admission webhook must. The caller closes the server.
func (l *Lab) ServeTLS(h http.Handler) *httptest.Server {
	s := httptest.NewUnstartedServer(h)
	s.EnableHTTP2 = true
	s.TLS = &tls.Config{Certificates: []tls.Certificate{l.identity.serving}, NextProtos: []string{"h2", "http/1.1"}}
	s.Config.ErrorLog = silent
	s.StartTLS()
	return s
}

func (l *Lab) writeKubeconfig(path, server, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: server, CertificateAuthorityData: l.CA}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	}, path)
}
