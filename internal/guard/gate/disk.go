package gate

import (
	"context"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/wildcard"
	"github.com/spark-remote/spark-remote/internal/guard/gate/checkout"
	"github.com/spark-remote/spark-remote/internal/guard/gate/shellscan"
)

// diskDeadline is how long one call may look at files and wait for git. After that, the answer is to ask.
const diskDeadline = 2 * time.Second

// A disk looks at the files that one call would lose or reach.
type disk struct {
	ctx       context.Context
	scope     *scope
	checkouts map[string]*checkout.Checkout // by a folder in them; nil outside any
	outputs   map[string]bool               // whether a folder is in build output
}

// openDisk returns a function that ends every process which the disk has started.
func (s *scope) openDisk(limit time.Duration) (_ *disk, end func()) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	d := &disk{ctx: ctx, scope: s, checkouts: map[string]*checkout.Checkout{}, outputs: map[string]bool{}}
	return d, func() {
		cancel()
		for folder, found := range d.checkouts {
			if found != nil && found.Top == folder {
				found.Close()
			}
		}
	}
}

// checkoutOf returns nil for a folder that is in no checkout.
func (d *disk) checkoutOf(folder string) *checkout.Checkout {
	found, isKnown := d.checkouts[folder]
	if isKnown {
		return found
	}
	if top := checkout.Top(folder); top == folder {
		found = checkout.Open(d.ctx, top)
	} else if top != "" {
		found = d.checkoutOf(top)
	}
	d.checkouts[folder] = found
	return found
}

// walk visits all that is below a folder, and enters the folders for which visit returns true. It follows no link.
// It reports whether it was done before the deadline.
func (d *disk) walk(folder string, visit func(name string, entry fs.DirEntry) (enter bool)) (done bool) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if d.ctx.Err() != nil {
			break
		}
		name := strings.TrimSuffix(folder, "/") + "/" + entry.Name()
		if visit(name, entry) && entry.IsDir() {
			d.walk(name, visit)
		}
	}
	return d.ctx.Err() == nil
}

// isOwnFolder is false for git's folder and for dependencies, which a walk leaves out.
func isOwnFolder(name string) bool {
	return path.Base(name) != ".git" && !isNamed(dependencyNames, name)
}

// matches lists the paths that a word stands for now, and reports whether those are all.
func (d *disk) matches(w shellscan.Word) (names []string, complete bool) {
	if w.Known() {
		return []string{w.Text}, true
	}
	above, below, atAnyDepth := strings.Cut(w.Text, "/**/")
	budget := maxEntries
	folders := expand(strings.NewReplacer(shellscan.Token, "*", "**", "*").Replace(above), &budget)
	for i, folder := range folders {
		if !strings.HasSuffix(above, "/") { // expand ends a match with a slash, which would follow a link
			folders[i] = strings.TrimSuffix(folder, "/")
		}
	}
	complete = budget > 0
	if !atAnyDepth {
		return folders, complete
	}
	below = strings.TrimPrefix(below, "**/")
	take := func(name string, isFolder bool) {
		if fitsAtAnyDepth(below, name) && (!isFolder || below != "*") { // with *, each of its files comes anyway
			names = append(names, name)
		}
	}
	for _, folder := range folders {
		take(folder, isDir(folder))
		done := d.walk(folder, func(name string, entry fs.DirEntry) bool {
			take(name, entry.IsDir())
			return entry.IsDir() && isOwnFolder(name)
		})
		complete = complete && done
	}
	return names, complete
}

// fitsAtAnyDepth matches as find does with -iname or, if the pattern has a slash, with -ipath.
func fitsAtAnyDepth(pattern, name string) bool {
	pattern, name = strings.ToLower(pattern), strings.ToLower(name)
	if strings.Contains(pattern, "/") {
		return wildcard.Match("*"+pattern, name)
	}
	fits, err := path.Match(bracketSpellings.Replace(pattern), path.Base(name))
	return fits || err != nil
}
