package logind

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
)

const (
	maxFileSize = 1 << 20
	maxLinks    = 32
	// masked is the link target by which an administrator turns a file off.
	masked = "/dev/null"
)

// resolve follows the links in a name as the host would. Left to the kernel, an absolute
// link would lead into our own container. A missing name is fs.ErrNotExist, but a link to
// nothing is another error: its target may well exist in a folder that is not mounted.
func (h host) resolve(name string) (string, error) {
	resolved := "/"
	for part := range strings.SplitSeq(name, "/") {
		resolved = path.Join(resolved, part)
		for links := 0; resolved != masked; links++ {
			info, err := os.Lstat(h.local(resolved))
			if links > 0 && (err != nil || links > maxLinks) {
				return "", fmt.Errorf("%s: cannot follow the link to %s", name, resolved)
			}
			if err != nil {
				return "", onHost(name, err)
			}
			if info.Mode()&fs.ModeSymlink == 0 {
				break
			}
			target, err := os.Readlink(h.local(resolved))
			if err != nil {
				return "", onHost(name, err)
			}
			if !path.IsAbs(target) {
				target = path.Join(path.Dir(resolved), target)
			}
			resolved = path.Clean(target)
		}
	}
	return resolved, nil
}

// read returns a host file's text, which is empty if the file is masked.
func (h host) read(name string) (string, error) {
	resolved, err := h.resolve(name)
	if err != nil || resolved == masked {
		return "", err
	}
	info, err := os.Stat(h.local(resolved))
	if err != nil {
		return "", onHost(name, err)
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileSize { // opening a pipe would block
		return "", fmt.Errorf("%s: not a plain file of at most 1 MiB", name)
	}
	data, err := os.ReadFile(h.local(resolved))
	return string(data), onHost(name, err)
}

// list returns the entries of a host folder, and none if there is no such folder.
func (h host) list(folder string) ([]fs.DirEntry, error) {
	resolved, err := h.resolve(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(h.local(resolved))
	return entries, onHost(folder, err)
}

// onHost makes an error name the path that an operator would type on the host.
func onHost(name string, err error) error {
	if local, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", name, local.Err)
	}
	return err
}
