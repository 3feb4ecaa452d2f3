#include "data/video_index.h"

#include <cmath>
#include <cstring>
#include <fstream>

#include "core/errors.h"
#include "data/ffmpeg.h"

namespace tvla {
namespace {

// FFmpeg gives a frame's presentation time only along with its packet. Once an MP4 header is parsed, this file
// reports each read as done without doing it, so that listing the packets of a large video costs no disk traffic.
struct HeaderOnlyFile {
  std::ifstream stream;
  std::int64_t size = 0;
  std::int64_t position = 0;
  bool skips_reads = false;

  static int read(void* opaque, std::uint8_t* into, int wanted) {
    auto& file = *static_cast<HeaderOnlyFile*>(opaque);
    const auto count = static_cast<int>(std::clamp<std::int64_t>(file.size - file.position, 0, wanted));
    if (count == 0) return AVERROR_EOF;
    if (!file.skips_reads && !file.stream.seekg(file.position).read(reinterpret_cast<char*>(into), count)) {
      return AVERROR(EIO);
    }
    file.position += count;
    return count;
  }

  static std::int64_t seek(void* opaque, std::int64_t offset, int whence) {
    auto& file = *static_cast<HeaderOnlyFile*>(opaque);
    if (whence == AVSEEK_SIZE) return file.size;
    return whence == SEEK_SET ? file.position = offset : AVERROR(EINVAL);
  }
};

ffmpeg::Owned<AVFormatContext> parse_header(AVIOContext* bytes, const fs::path& path) {
  AVFormatContext* input = avformat_alloc_context();
  input->pb = bytes;
  input->flags |= AVFMT_FLAG_NOPARSE | AVFMT_FLAG_NOFILLIN;
  // Playlists, which would open other files, are left out.
  av_opt_set(input, "format_whitelist", "mov,matroska,avi", 0);
  // Trying every container that FFmpeg knows would add a sixth to the time that a dataset takes to open.
  std::array<unsigned char, 8> start{};
  avio_read(bytes, start.data(), start.size());
  avio_seek(bytes, 0, SEEK_SET);
  const AVInputFormat* const known = std::memcmp(&start[4], "ftyp", 4) == 0 ? av_find_input_format("mp4") : nullptr;
  if (const int status = avformat_open_input(&input, "", known, nullptr); status < 0) {
    reject("{} is cut short, or is not an MP4, MOV, Matroska, WebM or AVI file: {}", path.string(),
           ffmpeg::describe(status));
  }
  return ffmpeg::Owned<AVFormatContext>(input);
}

AVStream& video_stream(const AVFormatContext& input, const fs::path& path) {
  for (AVStream* const stream : std::span(input.streams, input.nb_streams)) {
    if (stream->codecpar->codec_type != AVMEDIA_TYPE_VIDEO) continue;
    if (avcodec_find_decoder(stream->codecpar->codec_id) != nullptr) return *stream;
    reject("{}: FFmpeg has no decoder for {}", path.string(), avcodec_get_name(stream->codecpar->codec_id));
  }
  reject("{} holds no video", path.string());
}

Turn turn_of(const AVCodecParameters& codec, const fs::path& path) {
  const AVPacketSideData* const stored =
      av_packet_side_data_get(codec.coded_side_data, codec.nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
  if (stored == nullptr) return {};
  const std::span<const std::int32_t, 9> matrix(reinterpret_cast<const std::int32_t*>(stored->data), 9);
  if (const std::optional<Turn> turn = Turn::of_display_matrix(matrix)) return *turn;
  reject("{} has a rotation tag of {:.1f} degrees, and only multiples of 90 are read", path.string(),
         av_display_rotation_get(matrix.data()));
}

/// Where a packet's own bytes start. Matroska gives the position of the few bytes that introduce them.
std::int64_t offset_of(const AVPacket& packet, std::string_view file, const fs::path& path) {
  constexpr std::size_t kLongestIntroduction = 16;
  const std::string_view bytes(reinterpret_cast<const char*>(packet.data), packet.size);
  if (packet.pos >= 0 && packet.pos < std::ssize(file)) {
    const std::size_t skipped = file.substr(packet.pos, kLongestIntroduction + bytes.size()).find(bytes);
    if (skipped != std::string_view::npos) return packet.pos + static_cast<std::int64_t>(skipped);
  }
  reject("{} does not store each frame in one piece; copy it to MP4 with `ffmpeg -i FILE -c copy NEW.mp4`",
         path.string());
}

}  // namespace

VideoIndex::VideoIndex(fs::path file) : path(std::move(file)) {
  ffmpeg::silence();
  require_file(path);
  HeaderOnlyFile source{std::ifstream(path, std::ios::binary), static_cast<std::int64_t>(fs::file_size(path))};
  constexpr int kBufferSize = 32768;
  const ffmpeg::Owned<AVIOContext> bytes(avio_alloc_context(static_cast<unsigned char*>(av_mallocz(kBufferSize)),
                                                            kBufferSize, 0, &source, HeaderOnlyFile::read, nullptr,
                                                            HeaderOnlyFile::seek));
  const auto input = parse_header(bytes.get(), path);
  AVStream& stream = video_stream(*input, path);
  ffmpeg::Owned<AVCodecParameters> parameters(avcodec_parameters_alloc());
  avcodec_parameters_copy(parameters.get(), stream.codecpar);
  turn = turn_of(*parameters, path);
  declared_size = turn.apply(ImageSize{parameters->width, parameters->height});
  codec = std::move(parameters);
  tick = av_q2d(stream.time_base);

  // Other containers, and fragmented MP4, which counts no frames in its header, must be read from end to end.
  std::optional<MappedFile> whole;
  if (input->iformat == av_find_input_format("mp4") && stream.nb_frames > 0) {
    source.skips_reads = true;
    bytes->direct = 1;
  } else {
    whole.emplace(path);
  }
  const ffmpeg::Owned<AVPacket> packet(av_packet_alloc());
  for (; av_read_frame(input.get(), packet.get()) >= 0; av_packet_unref(packet.get())) {
    if (packet->stream_index != stream.index || (packet->flags & AV_PKT_FLAG_CORRUPT) != 0) continue;
    if ((packet->flags & AV_PKT_FLAG_DISCARD) == 0) shown.push_back(static_cast<int>(packets.size()));
    const std::int64_t time = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
    const std::int64_t offset = whole ? offset_of(*packet, whole->text(), path) : packet->pos;
    packets.push_back({offset, time, packet->size, (packet->flags & AV_PKT_FLAG_KEY) != 0});
  }
  if (const int listed = avformat_index_get_entries_count(&stream); std::ssize(packets) < listed) {
    reject("{} is cut short: it holds {} of its {} frames", path.string(), packets.size(), listed);
  }
  std::ranges::stable_sort(shown, {}, [&](int position) { return packets[position].time; });
}

int VideoIndex::nearest_frame(double seconds, int guess) const {
  constexpr double kSameTime = 1e-4;  // seconds, far below any camera's period
  if (guess < frame_count() && std::abs(seconds_at(guess) - seconds) < kSameTime) return guess;
  const auto time_of = [&](int packet) { return static_cast<double>(packets[packet].time) * tick; };
  const auto after = static_cast<int>(std::ranges::lower_bound(shown, seconds, {}, time_of) - shown.begin());
  if (after == 0) return 0;
  if (after == frame_count()) return after - 1;
  return seconds - seconds_at(after - 1) < seconds_at(after) - seconds ? after - 1 : after;
}

int VideoIndex::key_packet(int frame) const {
  // In an open group of pictures, a frame that follows a key frame but is shown before it needs the group before.
  const std::int64_t time = packets[shown[frame]].time;
  int packet = shown[frame];
  while (packet > 0 && (!packets[packet].is_key || packets[packet].time > time)) --packet;
  return packet;
}

}  // namespace tvla
