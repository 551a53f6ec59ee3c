"""The operator that picks a garment by a click on the photo."""

import bpy

from ..errors import AddonError

_REGION_FRACTION = 0.8  # of the viewport's width or height that the photo fills
_MAX_SIDE = 1024  # pixels


class SURFD_OT_pick_in_photo(bpy.types.Operator):
    """Show the photo in the viewport, and click the garment to make"""

    bl_idname = "surfd.pick_in_photo"
    bl_label = "Pick"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Choose a photo first")
        return bool(context.scene.surfd.photo and context.area and context.area.type == "VIEW_3D")

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        import gpu

        from ..scene import images

        try:
            pixels = images.read_pixels(context.scene.surfd.photo, _MAX_SIDE)[::-1]
        except AddonError as failure:
            self.report({"ERROR"}, str(failure))
            return {"CANCELLED"}
        height, width = pixels.shape[:2]
        # The viewport's overlay expects opaque colours in linear light.
        colours = (pixels / 255).astype("float32")
        colours[..., :3] = (colours[..., :3] * colours[..., 3:] + 0.5 * (1 - colours[..., 3:])) ** 2.2
        colours[..., 3] = 1
        buffer = gpu.types.Buffer("FLOAT", colours.size, colours.ravel())
        self._texture = gpu.types.GPUTexture((width, height), format="RGBA16F", data=buffer)
        regions = {region.type: region for region in context.area.regions}
        self._region = regions["WINDOW"]
        free_width = self._region.width - regions["UI"].width * context.preferences.system.use_region_overlap
        scale = _REGION_FRACTION * max(min(free_width / width, self._region.height / height), 1 / _MAX_SIDE)
        self._size = scale * width, scale * height
        self._corner = (free_width - self._size[0]) / 2, (self._region.height - self._size[1]) / 2
        self._handler = bpy.types.SpaceView3D.draw_handler_add(self._draw_photo, (), "WINDOW", "POST_PIXEL")
        context.window.cursor_modal_set("EYEDROPPER")
        context.workspace.status_text_set("Click the garment. Esc cancels")
        context.window_manager.modal_handler_add(self)
        context.area.tag_redraw()
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if event.value != "PRESS" or event.type not in {"LEFTMOUSE", "RIGHTMOUSE", "ESC"}:
            return {"RUNNING_MODAL"}
        right = (event.mouse_x - self._region.x - self._corner[0]) / self._size[0]
        down = 1 - (event.mouse_y - self._region.y - self._corner[1]) / self._size[1]
        self.cancel(context)
        if event.type != "LEFTMOUSE" or not (0 <= right <= 1 and 0 <= down <= 1):
            return {"CANCELLED"}
        context.scene.surfd.use_photo_point, context.scene.surfd.photo_point = True, (right, down)
        return {"FINISHED"}

    def cancel(self, context: bpy.types.Context) -> None:
        bpy.types.SpaceView3D.draw_handler_remove(self._handler, "WINDOW")
        context.window.cursor_modal_restore()
        context.workspace.status_text_set(None)
        context.area.tag_redraw()

    def _draw_photo(self) -> None:
        from gpu_extras.presets import draw_texture_2d

        if bpy.context.region == self._region:
            draw_texture_2d(self._texture, self._corner, *self._size)


CLASSES = (SURFD_OT_pick_in_photo,)
