package modallane

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	modal "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"

	"github.com/spark-remote/spark-remote/internal/base/parallel"
	"github.com/spark-remote/spark-remote/internal/core/lane/objects"
)

// pageSize is what Modal's Python client asks for. A shorter page is the last.
const pageSize = 100

// A listed object is one row of a page.
type listed struct {
	name    string
	created float64
	keys    []string
}

func (c *conn) ListObjects(ctx context.Context) []objects.Listing {
	ctx, cancel := c.looking(ctx)
	defer cancel()
	apps := sync.OnceValues(func() ([]*modal.AppInfo, error) { return c.listDeployed(ctx) })
	kinds := []objects.Kind{objects.Secret, objects.Volume, objects.Dict, objects.Queue, objects.App, objects.Function}
	return parallel.Map(lookUpsAtOnce, kinds, func(kind objects.Kind) objects.Listing {
		var rows []listed
		var err error
		if kind == objects.App || kind == objects.Function {
			var deployed []*modal.AppInfo
			deployed, err = apps()
			rows = namesIn(deployed, kind)
		} else {
			rows, err = c.listPages(ctx, kind)
		}
		if err != nil {
			return objects.Listing{Kind: kind, Problem: c.whyNot(err)}
		}
		slices.SortFunc(rows, func(a, b listed) int { return strings.Compare(a.name, b.name) })
		listing := objects.Listing{Kind: kind}
		for _, row := range slices.CompactFunc(rows, func(a, b listed) bool { return a.name == b.name }) {
			listing.Objects = append(listing.Objects, objects.Object{Kind: kind, Name: row.name, Keys: row.keys})
		}
		return listing
	})
}

func (c *conn) listPages(ctx context.Context, kind objects.Kind) ([]listed, error) {
	var all []listed
	// The first page reaches a day ahead, in case our clock is behind Modal's.
	before := float64(time.Now().Add(24 * time.Hour).Unix())
	for len(all) < maxListed {
		which := pb.ListPagination_builder{MaxObjects: pageSize, CreatedBefore: before}.Build()
		page, err := c.listPage(ctx, kind, which)
		all = append(all, page...)
		if err != nil || len(page) < pageSize {
			return all, err
		}
		before = page[len(page)-1].created
	}
	return nil, errEndless
}

// listPage uses the generated client, since the SDK lists none of these.
func (c *conn) listPage(ctx context.Context, kind objects.Kind, which *pb.ListPagination) (page []listed, err error) {
	raw, in := c.client.raw(), c.account.environment
	switch kind {
	case objects.Secret:
		reply, err := raw.SecretList(ctx, pb.SecretListRequest_builder{EnvironmentName: in, Pagination: which}.Build())
		for _, item := range reply.GetItems() {
			created := cmp.Or(item.GetMetadata().GetCreationInfo().GetCreatedAt(), item.GetCreatedAt())
			page = append(page, listed{item.GetLabel(), created, item.GetMetadata().GetKeys()})
		}
		return page, err
	case objects.Volume:
		reply, err := raw.VolumeList(ctx, pb.VolumeListRequest_builder{EnvironmentName: in, Pagination: which}.Build())
		for _, item := range reply.GetItems() {
			created := cmp.Or(item.GetMetadata().GetCreationInfo().GetCreatedAt(), item.GetCreatedAt())
			page = append(page, listed{name: item.GetLabel(), created: created})
		}
		return page, err
	case objects.Dict:
		reply, err := raw.DictList(ctx, pb.DictListRequest_builder{EnvironmentName: in, Pagination: which}.Build())
		for _, item := range reply.GetDicts() {
			created := cmp.Or(item.GetMetadata().GetCreationInfo().GetCreatedAt(), item.GetCreatedAt())
			page = append(page, listed{name: item.GetName(), created: created})
		}
		return page, err
	}
	reply, err := raw.QueueList(ctx, pb.QueueListRequest_builder{EnvironmentName: in, Pagination: which}.Build())
	for _, item := range reply.GetQueues() {
		created := cmp.Or(item.GetMetadata().GetCreationInfo().GetCreatedAt(), item.GetCreatedAt())
		page = append(page, listed{name: item.GetName(), created: created})
	}
	return page, err
}

// listDeployed describes the user's deployed apps. Each description has the app's name.
func (c *conn) listDeployed(ctx context.Context) (deployed []*modal.AppInfo, err error) {
	type answer struct {
		info *modal.AppInfo
		err  error
	}
	apps, err := c.listApps(ctx)
	apps = slices.DeleteFunc(apps, func(app *modal.App) bool { return app.Name == "" || app.Name == appName })
	answers := parallel.Map(lookUpsAtOnce, apps, func(app *modal.App) answer {
		// The list's own description need not have the functions.
		info, err := app.Info(ctx, &modal.AppInfoParams{Refresh: true})
		return answer{info, err}
	})
	for i, a := range answers {
		err = cmp.Or(err, a.err)
		if a.err == nil && a.info.Lifecycle.State == modal.AppStateDeployed {
			a.info.Description = apps[i].Name
			deployed = append(deployed, a.info)
		}
	}
	return deployed, err
}

// namesIn lists the apps, or their functions. Modal calls a class NAME.*.
func namesIn(apps []*modal.AppInfo, kind objects.Kind) (rows []listed) {
	for _, app := range apps {
		if kind == objects.App {
			rows = append(rows, listed{name: app.Description})
			continue
		}
		for name := range app.Functions {
			rows = append(rows, listed{name: app.Description + "/" + strings.TrimSuffix(name, ".*")})
		}
	}
	return rows
}
