//go:build vm

package vm

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"strings"

	"k8s.io/client-go/util/cert"
)

const kubeconfig = `apiVersion: v1
kind: Config
clusters: [{name: lab, cluster: {server: "https://%s", certificate-authority: ca.crt}}]
users: [{name: lab, user: {token: %s}}]
contexts: [{name: lab, context: {cluster: lab, user: lab}}]
current-context: lab
`

const shutdownPeriods = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
shutdownGracePeriod: %s
shutdownGracePeriodCriticalPods: %s
`

// seed is a tar of what kubelet needs to join the lab, and of a story's own files.
func (g *guest) seed(extra map[string]string) []byte {
	w := g.world
	// Kubelet would make these itself, slowly.
	certificate, key, err := cert.GenerateSelfSignedCertKey(guestIP, nil, nil)
	w.Must(err)
	files := map[string]string{
		"/etc/kubernetes/kubelet.crt":             string(certificate),
		"/etc/kubernetes/kubelet.key":             string(key),
		"/etc/kubernetes/ca.crt":                  string(w.Lab.CA),
		"/etc/kubernetes/kubeconfig":              fmt.Sprintf(kubeconfig, apiServerIP, kubeletToken),
		"/etc/kubernetes/kubelet.d/shutdown.conf": fmt.Sprintf(shutdownPeriods, 2*g.band, g.band),
		"/etc/kubernetes/flags":                   fmt.Sprintf("FLAGS=--provider-id=%s --node-labels=%s\n", g.node.Machine.ProviderID(), w.NodeSelector()),
	}
	maps.Copy(files, extra)

	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for name, text := range files {
		w.Must(archive.WriteHeader(&tar.Header{Name: strings.TrimPrefix(name, "/"), Mode: 0o644, Size: int64(len(text))}))
		_, err := archive.Write([]byte(text))
		w.Must(err)
	}
	w.Must(archive.Close())
	return buffer.Bytes()
}
