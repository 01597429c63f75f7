import java.util.List;
import org.openapitools.client.ApiClient;
import org.openapitools.client.ApiException;
import org.openapitools.client.api.DecisionsApi;
import org.openapitools.client.api.PacingApi;
import org.openapitools.client.model.CheckRequest;
import org.openapitools.client.model.Decision;
import org.openapitools.client.model.PermitRequest;
import org.openapitools.client.model.Release;
import org.openapitools.client.model.ReleaseRequest;

/** Takes a permit with the generated client, and releases it. Arguments: SERVICE SECRET URL. */
public class TakePermit {
    public static void main(String[] arguments) throws ApiException {
        ApiClient client = new ApiClient();
        client.updateBaseUri(arguments[0]);
        client.setRequestInterceptor(request -> request.header("Authorization", "Bearer " + arguments[1]));
        String url = arguments[2];

        CheckRequest question = new CheckRequest().agent("JavaBot").urls(List.of(url + "cart"));
        Decision check = new DecisionsApi(client).checkUrls(question).getResults().get(0);
        System.out.println(check.getVerdict() + " " + check.getReason() + " " + check.getRule().getLine());

        PacingApi pacing = new PacingApi(client);
        Decision grant = pacing.takePermits(new PermitRequest().agent("JavaBot").urls(List.of(url))).getResults().get(0);
        System.out.println(grant.getVerdict() + " " + grant.getReason());

        ReleaseRequest releases = new ReleaseRequest().addPermitsItem(new Release().permit(grant.getPermit()).status(200));
        System.out.println(pacing.releasePermits(releases).getResults().get(0).getOutcome());
    }
}
