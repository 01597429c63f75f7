// Takes a permit with the generated client, releases it and reads the history. Arguments: SERVICE SECRET URL.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	robotsd "github.com/GIT_USER_ID/GIT_REPO_ID"
)

func must[T any](answer T, _ any, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return answer
}

func main() {
	config := robotsd.NewConfiguration()
	config.Servers = robotsd.ServerConfigurations{{URL: os.Args[1]}}
	client := robotsd.NewAPIClient(config)
	ctx := context.WithValue(context.Background(), robotsd.ContextAccessToken, os.Args[2])
	url := os.Args[3]

	check := must(client.DecisionsAPI.CheckUrl(ctx).Url(url + "cart").Agent("GoBot").Execute())
	fmt.Println(check.Verdict, check.Reason, check.Rule.Line)

	request := robotsd.NewPermitRequest("GoBot", []string{url})
	grant := must(client.PacingAPI.TakePermits(ctx).PermitRequest(*request).Execute()).Results[0]
	fmt.Println(grant.Verdict, grant.Reason)

	release := robotsd.NewRelease(grant.GetPermit())
	release.SetStatus(200)
	releases := robotsd.NewReleaseRequest([]robotsd.Release{*release})
	fmt.Println(must(client.PacingAPI.ReleasePermits(ctx).ReleaseRequest(*releases).Execute()).Results[0].Outcome)

	fmt.Println(must(client.HistoryAPI.ListFetches(ctx).Url(url).Execute()).Items[0].Outcome)
}
