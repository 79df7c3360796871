import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonArray;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;

/**
 * A program that a test drives. Each line of its input is a call as a JSON array, and each line of
 * its output has the result or the error.
 */
abstract class Driven {
  private static final Gson JSON = new GsonBuilder().serializeNulls().create();

  abstract Object call(String name, JsonArray with) throws Exception;

  /** Tells whether the test is told of this error. Any other ends the program. */
  boolean isAnswer(Exception error) {
    return false;
  }

  final void serve() throws Exception {
    var answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    // The libraries may log to standard output.
    System.setOut(System.err);
    var calls = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = calls.readLine(); line != null; line = calls.readLine()) {
      JsonArray call = JsonParser.parseString(line).getAsJsonArray();
      try {
        answers.println(JSON.toJson(Map.of("result", call(call.remove(0).getAsString(), call))));
      } catch (Exception error) {
        if (!isAnswer(error)) {
          error.printStackTrace();
          System.exit(1);
        }
        answers.println(JSON.toJson(Map.of("error", error.getMessage())));
      }
    }
    // The peer's threads would outlive the test.
    System.exit(0);
  }
}
