// Command image builds Lastcall's container image from programs that are already
// compiled, with no daemon and no base image. `make image` and `make image-push` run it.
//
//	image -name REGISTRY/lastcall:TAG -license FILE [-out FILE] [-push] FOLDER...
//
// Each folder is named for its architecture and holds the three programs. The same
// programs always give the same digest.
package main

import (
	"archive/tar"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

type options struct {
	name, version, license, out string
	push                        bool
	folders                     []string
}

func main() {
	var o options
	flag.StringVar(&o.name, "name", "", "the image's repository and tag")
	flag.StringVar(&o.version, "version", "dev", "the programs' version, for the image's labels")
	flag.StringVar(&o.license, "license", "", "the licence file to include")
	flag.StringVar(&o.out, "out", "", "write an OCI archive to this file")
	flag.BoolVar(&o.push, "push", false, "push, with the credentials of `docker login` or `podman login`")
	flag.Parse()
	o.folders = flag.Args()
	if err := run(o, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(o options, stdout io.Writer) error {
	// Strict, because a name without a registry would mean Docker Hub.
	tag, err := name.NewTag(o.name, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("%q is not of the form REGISTRY/REPOSITORY:TAG: %w", o.name, err)
	}
	index, err := build(o)
	if err != nil {
		return err
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	report := fmt.Sprintf("Built %s@%s\n", o.name, digest)
	if o.out != "" {
		if err := save(index, o.name, o.out); err != nil {
			return err
		}
		report += "Saved as " + o.out + "\n"
	}
	if o.push {
		if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("pushing %s: %w", o.name, err)
		}
		report += fmt.Sprintf("Pushed. Give Helm: --set image.repository=%s,image.digest=%s\n", tag.Repository, digest)
	}
	_, err = io.WriteString(stdout, report)
	return err
}

// save writes an OCI layout as one tar file, which `ctr images import`, skopeo and kind all read.
func save(index v1.ImageIndex, imageName, out string) error {
	folder, err := os.MkdirTemp("", "lastcall-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	oci, err := layout.Write(folder, empty.Index)
	if err != nil {
		return err
	}
	names := map[string]string{"org.opencontainers.image.ref.name": imageName, "io.containerd.image.name": imageName}
	if err := oci.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return err
	}
	file, err := os.Create(out)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(file)
	return errors.Join(archive.AddFS(os.DirFS(folder)), archive.Close(), file.Close())
}
