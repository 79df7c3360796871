import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;

/** An inserted row of tb_hotel, with a version that rises with its place in the binlog. */
record Hotel(
    long version,
    long id,
    String name,
    String address,
    int price,
    int score,
    String brand,
    String city,
    String starName,
    String business,
    String latitude,
    String longitude,
    String pic,
    int isAd) {

  /** Puts the number of the binlog's file above the offset in it. */
  static long version(String file, long offset) {
    return Long.parseLong(file, file.lastIndexOf('.') + 1, file.length(), 10) << 32 | offset;
  }

  /** Writes the fields that are the same in a document and in a message. */
  void writeSharedFields(JsonGenerator json) throws IOException {
    json.writeNumberField("id", id);
    json.writeStringField("name", name);
    json.writeStringField("address", address);
    json.writeNumberField("price", price);
    json.writeNumberField("score", score);
    json.writeStringField("brand", brand);
    json.writeStringField("city", city);
    json.writeStringField("business", business);
    json.writeStringField("pic", pic);
  }
}
