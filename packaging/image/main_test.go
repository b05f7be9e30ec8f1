package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// compiled writes stand-ins for the programs: an ELF header, one segment, and a text to know each by.
func compiled(t *testing.T, arch string, segment elf.ProgType) string {
	t.Helper()
	folder := filepath.Join(t.TempDir(), arch)
	check(t, os.Mkdir(folder, 0o755))
	header := elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1}
	for _, program := range programs {
		var data bytes.Buffer
		check(t, binary.Write(&data, binary.LittleEndian, header))
		check(t, binary.Write(&data, binary.LittleEndian, elf.Prog64{Type: uint32(segment)}))
		data.WriteString(program + " for " + arch)
		check(t, os.WriteFile(filepath.Join(folder, program), data.Bytes(), 0o600))
	}
	return folder
}

func bothArches(t *testing.T, imageName string) options {
	t.Helper()
	folders := []string{compiled(t, "amd64", elf.PT_LOAD), compiled(t, "arm64", elf.PT_LOAD)}
	return options{name: imageName, version: "v1", license: "../../LICENSE", folders: folders}
}

// privateRegistry serves on loopback, and lets anyone read but only "me" write.
func privateRegistry(t *testing.T) (host string) {
	t.Helper()
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+":"+password != "me:dummy" && (r.Method != http.MethodGet || r.URL.Path == "/v2/") {
			w.Header().Set("WWW-Authenticate", "Basic")
			http.Error(w, "log in first", http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func logIn(t *testing.T, host, password string) {
	t.Helper()
	folder := t.TempDir()
	t.Setenv("DOCKER_CONFIG", folder)
	config := fmt.Sprintf(`{"auths": {%q: {"username": "me", "password": %q}}}`, host, password)
	check(t, os.WriteFile(filepath.Join(folder, "config.json"), []byte(config), 0o600))
}

// contents returns an image's files, provided that any user may read each and run the programs.
func contents(t *testing.T, image v1.Image) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	archive := tar.NewReader(mutate.Extract(image))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		check(t, err)
		if header.Mode&0o004 == 0 || strings.HasPrefix(header.Name, "lastcall") && header.Mode&0o001 == 0 {
			t.Errorf("%s has mode %o", header.Name, header.Mode)
		}
		files[header.Name], err = io.ReadAll(archive)
		check(t, err)
	}
}

func TestEachArchitecturePullsItsOwnProgramsAndTheRoots(t *testing.T) {
	host := privateRegistry(t)
	logIn(t, host, "dummy")
	o := bothArches(t, host+"/team/lastcall:v1")
	o.push = true
	var said strings.Builder
	check(t, run(o, &said))

	_, digest, _ := strings.Cut(strings.TrimSpace(said.String()), "image.digest=")
	ref, err := name.NewDigest(host + "/team/lastcall@" + digest)
	check(t, err)
	for _, arch := range []string{"amd64", "arm64"} {
		image, err := remote.Image(ref, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		check(t, err)
		check(t, validate.Image(image))
		config, err := image.ConfigFile()
		check(t, err)
		if config.Architecture != arch || config.Config.User != "65532:65532" {
			t.Errorf("the %s image is for %s, as user %q", arch, config.Architecture, config.Config.User)
		}
		files := contents(t, image)
		for _, program := range programs {
			if !bytes.HasSuffix(files[program], []byte(program+" for "+arch)) {
				t.Errorf("the %s image has the wrong %s", arch, program)
			}
		}
		if !x509.NewCertPool().AppendCertsFromPEM(files[rootsFile]) {
			t.Errorf("the %s image has no CA roots", arch)
		}
	}
}

func TestTheArchiveIsANamedOCILayoutWithARepeatableDigest(t *testing.T) {
	const imageName = "localhost/lastcall:v1"
	o, folder := bothArches(t, imageName), t.TempDir()
	o.out = filepath.Join(folder, "image.tar")
	check(t, run(o, io.Discard))
	check(t, exec.CommandContext(t.Context(), "tar", "-xf", o.out, "-C", folder).Run())
	index, err := layout.ImageIndexFromPath(folder)
	check(t, err)
	check(t, validate.Index(index))
	manifest, err := index.IndexManifest()
	check(t, err)

	var again strings.Builder
	check(t, run(bothArches(t, imageName), &again))
	saved := manifest.Manifests[0]
	if want := "Built " + saved.Annotations["io.containerd.image.name"] + "@" + saved.Digest.String() + "\n"; again.String() != want {
		t.Errorf("a second build says %q, and the archive %q", again.String(), want)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	host := privateRegistry(t)
	logIn(t, host, "wrong")
	for want, spoil := range map[string]func(*options){
		"401 Unauthorized":        func(o *options) { o.push = true },
		"REGISTRY/REPOSITORY:TAG": func(o *options) { o.name = "lastcall:v1" },
		"CGO_ENABLED=0":           func(o *options) { o.folders[1] = compiled(t, "arm64", elf.PT_INTERP) },
		"no architecture":         func(o *options) { o.folders = nil },
	} {
		o := bothArches(t, host+"/lastcall:v1")
		spoil(&o)
		if err := run(o, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}
