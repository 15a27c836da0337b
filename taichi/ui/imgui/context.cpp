#include "taichi/ui/imgui/context.h"

#include <imgui.h>

#include <algorithm>
#include <span>

namespace taichi::ui {
namespace {

constexpr std::array kButtons{"LMB", "RMB", "MMB"};

// What it takes to edit a number.
constexpr auto kKeys =
    std::to_array<std::pair<ImGuiKey, const char*>>({{ImGuiKey_Tab, "Tab"},
                                                     {ImGuiKey_LeftArrow, "Left"},
                                                     {ImGuiKey_RightArrow, "Right"},
                                                     {ImGuiKey_Home, "Home"},
                                                     {ImGuiKey_End, "End"},
                                                     {ImGuiKey_Delete, "Delete"},
                                                     {ImGuiKey_Backspace, "BackSpace"},
                                                     {ImGuiKey_Enter, "Return"},
                                                     {ImGuiKey_KeyPadEnter, "KP_Enter"},
                                                     {ImGuiKey_Escape, "Escape"},
                                                     {ImGuiKey_A, "a"}});

}  // namespace

WidgetContext::WidgetContext() : context_(ImGui::CreateContext(), ImGui::DestroyContext) {
  select();
  ImGuiIO& io = ImGui::GetIO();
  io.IniFilename = nullptr;  // A window leaves no file behind.
  io.BackendFlags |= ImGuiBackendFlags_RendererHasVtxOffset;
  for (const auto& [key, name] : kKeys) io.KeyMap[key] = key;
  io.Fonts->Build();
}

void WidgetContext::select() const { ImGui::SetCurrentContext(context_.get()); }

WidgetContext::Font WidgetContext::font() const {
  select();
  Font font{};
  unsigned char* bytes = nullptr;
  ImGui::GetIO().Fonts->GetTexDataAsRGBA32(&bytes, &font.columns, &font.rows);
  font.pixels = reinterpret_cast<const uint32_t*>(bytes);
  return font;
}

void WidgetContext::begin_frame(const WidgetInput& input) const {
  select();
  ImGuiIO& io = ImGui::GetIO();
  const auto [width, height] = input.size;
  io.DisplaySize = {width, height};
  io.DeltaTime = std::max(input.seconds, 1e-6F);
  io.MousePos = {input.cursor[0] * width + 0.5F, (1 - input.cursor[1]) * height - 0.5F};
  io.MouseWheelH = input.wheel[0];
  io.MouseWheel = input.wheel[1];
  for (size_t k = 0; k < kButtons.size(); ++k) io.MouseDown[k] = input.held.contains(kButtons[k]);
  for (const auto& [key, name] : kKeys) io.KeysDown[key] = input.held.contains(name);
  io.KeyCtrl = input.held.contains("Control");
  io.KeyShift = input.held.contains("Shift");
  io.KeyAlt = input.held.contains("Alt");
  io.AddInputCharactersUTF8(input.typed.c_str());
  ImGui::NewFrame();
}

WidgetTriangles WidgetContext::end_frame() const {
  select();
  ImGui::Render();
  const ImDrawData& data = *ImGui::GetDrawData();
  WidgetTriangles made;
  int first = 0;
  for (const ImDrawList* list : std::span(data.CmdLists, data.CmdListsCount)) {
    for (const ImDrawCmd& command : list->CmdBuffer) {
      for (const ImDrawIdx index :
           std::span(list->IdxBuffer.Data + command.IdxOffset, command.ElemCount)) {
        const auto& [at, place, packed] = list->VtxBuffer.Data[command.VtxOffset + index];
        const ImVec4 color = ImGui::ColorConvertU32ToFloat4(packed);
        made.positions.insert(made.positions.end(),
                              {at.x / data.DisplaySize.x, 1 - at.y / data.DisplaySize.y, 0});
        made.places.insert(made.places.end(), {place.y, place.x, 0});
        made.colors.insert(made.colors.end(), {color.x, color.y, color.z, color.w});
      }
      const ImVec4 box = command.ClipRect;
      made.batches.push_back(
          {first, static_cast<int>(command.ElemCount), {box.x, box.y, box.z, box.w}});
      first += made.batches.back().count;
    }
  }
  return made;
}

}  // namespace taichi::ui
